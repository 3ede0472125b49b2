// Inside a panel, plain keys belong to its controls. The notebook would take the arrows, Enter
// and letters as commands, and "d d" would delete the cell.

function keepKey(event) {
  const forNotebook = event.ctrlKey || event.metaKey || event.key === "Escape";
  if (!forNotebook && !(event.shiftKey && event.key === "Enter")) event.stopPropagation();
}

export default {
  render({ el }) {
    const attached = new ResizeObserver(() => el.closest(".wb")?.addEventListener("keydown", keepKey));
    attached.observe(el);
    return () => attached.disconnect();
  },
};
