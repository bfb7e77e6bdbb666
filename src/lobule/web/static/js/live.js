// An answer that follows what is being typed. It never stays beside inputs that it does not belong to.

import { Failure } from "./api.js";
import { fill, latest } from "./dom.js";
import { button, empty } from "./parts.js";

/** Returns a function that fills `element` anew with what `answer(isStale)` gives, or with why it failed. */
export function live(element, answer, pauseMs) {
  function problem(failure) {
    if (!(failure instanceof Failure)) throw failure;
    const note = empty("cross", "No answer", failure.message, button("Try again", ask));
    note.role = "alert";
    return note;
  }

  const update = latest(async (isStale) => {
    const content = await answer(isStale).catch(problem);
    if (!isStale()) fill(element, content).ariaBusy = null;
  }, pauseMs);

  function ask() {
    element.ariaBusy = true; // the styles hide an answer whose successor is slow to come
    update();
  }

  element.classList.add("live");
  return ask;
}
