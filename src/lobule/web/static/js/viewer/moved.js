// A linked slide that is no longer where it was.

import { startAnalysis } from "../analysis.js";
import { constant, send } from "../api.js";
import { h } from "../dom.js";
import { dropzone } from "../dropzone.js";
import { chooseFromFolder } from "../folder.js";
import { icon } from "../icons.js";
import { button, card, heading } from "../parts.js";
import { refresh } from "../router.js";

export const isLost = ({ code }) => code === "link_broken" || code === "not_exported";

export async function movedSlide(path, id, attachment, back) {
  const about = await constant("/about");
  const analysed = (found) => startAnalysis(id).then(() => found);
  async function find() {
    const name = await chooseFromFolder(`Where is ${attachment.name} now?`, about.folder);
    if (name) await send("PUT", `${path}/link`, { path: name }).then(analysed).then(refresh);
  }
  return h(".page.stack",
    h("div", back, heading(`${attachment.name} has moved`, "Show Lobule the same slide again. Its results and your verdicts stay.")),
    h(".halves",
      card("Point to its new place", h(".stack",
        attachment.link && h("p.muted", `It was in ${attachment.link}.`),
        about.folder
          ? h(".actions", button([icon("folder"), "Find it in the folder"], find, "primary"))
          : [h("p.muted", "Start the workbench with its new folder, or name the file:"), h("pre", `lobule serve --folder DIR\nlobule case relink ${id} ${attachment.number} FILE`)])),
      dropzone({ title: "Or drop the slide here", hint: "It is copied into the case.", limit: about.max_slide_bytes, take: (sendFile) => sendFile(`${path}/file`).then(analysed) })));
}
