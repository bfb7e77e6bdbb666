// What was typed and not yet saved. It survives a reload, and goes when the tab is closed.
// The router gives each entry of the tab's history its own, so a form that is opened anew is empty.

export const draft = (name) => ({
  read: () => JSON.parse(sessionStorage.getItem(name)),
  write: (value) => sessionStorage.setItem(name, JSON.stringify(value)),
  drop: () => sessionStorage.removeItem(name),
});
