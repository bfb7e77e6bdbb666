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


def at(page, across, down):
    box = page.locator(".leaflet-image-layer").bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def stroke(page, first, *others):
    """Drag through these places on the slide, each as shares of its width and height."""
    page.mouse.move(*at(page, *first))
    page.mouse.down()
    for place in others:
        page.mouse.move(*at(page, *place), steps=3)
    page.mouse.up()
