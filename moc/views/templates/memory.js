// The reader's choices are kept in the address, so a reload or a bookmark finds them again.
const memory = {
  page: document.querySelector("main").dataset.page,
  load() {
    const kept = new URLSearchParams(location.hash.slice(1));
    return kept.get("page") === this.page ? Object.fromEntries(kept) : {};
  },
  save(choices) {
    try {
      history.replaceState(null, "", `#${new URLSearchParams({ page: this.page, ...choices })}`);
    } catch {
      // A page that is shown inside another may have no address of its own.
    }
  },
};
