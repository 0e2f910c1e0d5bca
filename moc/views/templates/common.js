const byId = (id) => document.getElementById(id);

// All text goes in as text nodes, so a name or level is never read as markup.
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// The reader's choices are kept in the address, so a reload, a bookmark or a link finds them again.
const memory = {
  page: document.querySelector("main").dataset.page,
  // It calls `show` with the choices now, and again whenever another address is opened in this tab.
  follow(show) {
    const load = () => {
      const kept = new URLSearchParams(location.hash.slice(1));
      show(kept.get("page") === this.page ? Object.fromEntries(kept) : {});
    };
    window.addEventListener("hashchange", load);
    load();
  },
  save(choices) {
    try {
      history.replaceState(null, "", `#${new URLSearchParams({ page: this.page, ...choices })}`);
    } catch {
      // A page that is shown inside another may have no address of its own.
    }
  },
};
