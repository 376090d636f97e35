// Makes elements. Strings become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export const span = (className, ...children) => element("span", className, ...children);

// For text that may be cut short: the whole of it shows under the pointer.
export function titled(made, title = made.textContent) {
  made.title = title;
  return made;
}
