// Starts the page. Panes are drawn in the order of their imports, and those
// whose size follows their content come first, so that the lists know their room.
import "view/header.js";
import "view/stack.js";
import "view/detail.js";
import "view/variables.js";
import "view/source.js";
import "view/code.js";
import "view/search.js";
import { followAddress } from "view/address.js";
import { byId } from "view/dom.js";
import { listenToKeys } from "view/keys.js";
import { kernels } from "view/program.js";

if (kernels.length > 0) {
  followAddress();
  listenToKeys();
} else {
  byId("search").disabled = true;
  byId("stack").append("The file has no code.");
}
