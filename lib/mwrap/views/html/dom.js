// Every string enters the page as a text node or a property, never as markup.
const find = (selector) => document.querySelector(selector);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const titled = (node, title) => Object.assign(node, { title });

// A rounded size, with the exact one on hover. A change has a sign and a colour.
function sizeLabel(bytes, isChange = false) {
  if (!isChange) return titled(element("span", "", Format.size(bytes)), Format.exact(bytes));

  const direction = bytes > 0 ? "up" : bytes < 0 ? "down" : "";
  return titled(element("span", direction, Format.signed(bytes, Format.size)), Format.signed(bytes, Format.exact));
}

// The same, with a tilde if it rests on sampled objects.
function estimateLabel(bytes, isChange, isEstimate) {
  const label = sizeLabel(bytes, isChange);
  if (isEstimate) label.prepend("~");
  return label;
}

// Running text, with each size in an element that no line break can split.
function prose(text) {
  return text.split(/([~+-]*\d[\d.,]* [kMGTPE]?B\b)/).map((part, index) => (index % 2 ? element("span", "whole", part) : part));
}

// Lets a narrow screen show each row as a card, which starts with the columns headed by `.subject` and `.main`.
// The headings are then out of sight, so each cell gets its own as a label.
function allowCards(table) {
  const [headings, ...rows] = [...table.rows].map((row) => [...row.cells]);
  table.classList.add("cards");
  headings.forEach((heading, column) => {
    const roles = ["subject", "main"].filter((role) => heading.classList.contains(role));
    const label = heading.textContent;
    for (const cells of rows) {
      cells[column]?.classList.add(...roles);
      cells[column]?.setAttribute("data-label", label);
    }
  });
}

// A row of headings. `classes` maps some of their texts to class names.
const headingRow = (texts, classes) => element("tr", "", ...texts.map((text) => element("th", classes[text], text)));

const Tip = {
  show({ clientX, clientY }, ...children) {
    const tip = find("#tip");
    tip.replaceChildren(...children);
    tip.hidden = false;
    tip.style.left = "0"; // Measure it at the left edge, where it does not wrap early.
    const left = Math.min(clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 8);
    const fitsBelow = clientY + 18 + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(0, left)}px`;
    tip.style.top = `${Math.max(0, fitsBelow ? clientY + 18 : clientY - tip.offsetHeight - 10)}px`;
  },

  hide() {
    find("#tip").hidden = true;
  },
};
