// A scrolling list of equally high items, of which only those on screen are drawn.
import { allowCopying, holdsSelectedText } from "view/copy.js";
import { element } from "view/dom.js";

const itemHeight = 18; // pixels, as --line in the style sheet
const maxHeight = 8e6; // browsers cut off elements that are much higher
const margin = 2; // items kept in sight around one that is revealed
const maxDrawn = 5000; // items that stay drawn while their text is selected

export class List {
  #pane;
  #drawItem;
  #count = 0;
  #current = -1;
  #firstDrawn = 0;
  #items = element("div", "items");
  #extent = element("div", "extent", this.#items);

  // drawItem returns the element for an index. onMove is called when other items may have come into sight.
  constructor(pane, drawItem, onMove = () => {}) {
    this.#pane = pane;
    this.#drawItem = drawItem;
    pane.append(this.#extent);
    allowCopying(pane, this.#items);
    const follow = () => {
      this.#draw();
      onMove();
    };
    pane.addEventListener("scroll", follow);
    new ResizeObserver(() => {
      this.#reveal();
      follow();
    }).observe(pane);
  }

  get pageSize() {
    return Math.max(Math.floor(this.#pane.clientHeight / itemHeight), 1);
  }

  isOnScreen(index) {
    return this.#firstShown <= index && index <= this.#firstShown + this.pageSize;
  }

  // The index of the current item if it is on screen, and otherwise of the first that is.
  get inSight() {
    return this.isOnScreen(this.#current) ? this.#current : this.#firstShown;
  }

  // Redraws the list, and scrolls to the item at an index unless that is -1.
  show(count, index) {
    this.#count = count;
    this.#current = index;
    this.#extent.style.height = `${Math.min(count * itemHeight, maxHeight)}px`;
    this.#items.replaceChildren();
    this.#reveal();
    this.#draw();
  }

  // How many pixels of items pass for each pixel that is scrolled.
  get #scale() {
    const visible = this.#pane.clientHeight;
    return Math.max((this.#count * itemHeight - visible) / (maxHeight - visible), 1);
  }

  get #top() {
    return this.#pane.scrollTop * this.#scale;
  }

  get #firstShown() {
    return Math.floor(this.#top / itemHeight);
  }

  // A current item nearby is scrolled to the edge, and one far away to the middle.
  #reveal() {
    if (this.#current < 0) return;
    const slack = this.#pane.clientHeight - itemHeight;
    const around = Math.min(margin * itemHeight, slack / 2);
    const y = this.#current * itemHeight;
    const nearest = Math.min(Math.max(this.#top, y - slack + around), y - around);
    const top = Math.abs(nearest - this.#top) > slack / 2 ? y - slack / 2 : nearest;
    this.#pane.scrollTop = top / this.#scale;
  }

  // Items that are drawn already stay in place, since replacing them would drop the selected text.
  #draw() {
    const drawn = [...this.#items.children];
    const old = { first: this.#firstDrawn, end: this.#firstDrawn + drawn.length };
    let first = this.#firstShown;
    let end = Math.min(first + this.pageSize + 2, this.#count);
    if (holdsSelectedText(this.#items) && Math.max(end, old.end) - Math.min(first, old.first) <= maxDrawn) {
      [first, end] = [Math.min(first, old.first), Math.max(end, old.end)];
    }
    const made = (from, to) => Array.from({ length: to - from }, (_, i) => this.#drawItem(from + i));
    drawn.forEach((item, i) => {
      if (old.first + i < first || old.first + i >= end) item.remove();
    });
    this.#items.prepend(...made(first, Math.min(old.first, end)));
    this.#items.append(...made(Math.max(old.end, first), end));
    this.#firstDrawn = first;
    this.#items.style.top = `${this.#pane.scrollTop - this.#top + first * itemHeight}px`;
  }
}
