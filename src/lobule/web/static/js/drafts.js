// What was typed and not yet saved. It survives a reload, and goes when the tab is closed.

export const draft = (name) => ({
  read: () => JSON.parse(sessionStorage.getItem(name)),
  write: (value) => sessionStorage.setItem(name, JSON.stringify(value)),
  drop: () => sessionStorage.removeItem(name),
});
