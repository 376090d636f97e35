// A scrolling list of equally high items, of which only those on screen are drawn.
import { element } from "view/dom.js";

const itemHeight = 18; // pixels, as --line in the style sheet
const maxHeight = 8e6; // browsers cut off elements that are much higher
const margin = 2; // items kept in sight around one that is revealed

export class List {
  #pane;
  #drawItem;
  #count = 0;
  #items = element("div", "items");
  #extent = element("div", "extent", this.#items);

  // drawItem returns the element for an index.
  constructor(pane, drawItem) {
    this.#pane = pane;
    this.#drawItem = drawItem;
    pane.append(this.#extent);
    pane.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(pane);
  }

  get pageSize() {
    return Math.max(Math.floor(this.#pane.clientHeight / itemHeight), 1);
  }

  get firstShown() {
    return Math.floor(this.#top / itemHeight);
  }

  // Redraws the list, and scrolls to the item at an index unless that is -1.
  show(count, index) {
    this.#count = count;
    this.#extent.style.height = `${Math.min(count * itemHeight, maxHeight)}px`;
    if (index >= 0) this.#reveal(index);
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

  // An item nearby is scrolled to the edge, and one far away to the middle.
  #reveal(index) {
    const slack = this.#pane.clientHeight - itemHeight;
    const around = Math.min(margin * itemHeight, slack / 2);
    const y = index * itemHeight;
    const nearest = Math.min(Math.max(this.#top, y - slack + around), y - around);
    const top = Math.abs(nearest - this.#top) > slack / 2 ? y - slack / 2 : nearest;
    this.#pane.scrollTop = top / this.#scale;
  }

  #draw() {
    const first = this.firstShown;
    const length = Math.min(this.pageSize + 2, this.#count - first);
    this.#items.style.top = `${this.#pane.scrollTop - (this.#top % itemHeight)}px`;
    this.#items.replaceChildren(...Array.from({ length }, (_, i) => this.#drawItem(first + i)));
  }
}
