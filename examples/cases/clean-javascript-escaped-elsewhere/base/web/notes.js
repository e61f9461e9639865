export function showNote(element, note) {
  element.textContent = `${note.author}: ${note.text}`;
}
