"""What a user does on a page."""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def downloaded(page, name):
    with page.expect_download() as started:
        press(page, name)
    return started.value


def drop(page, name, content):
    page.set_input_files("[type=file]", {"name": name, "mimeType": "", "buffer": content})
