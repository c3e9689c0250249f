// One visit is one participant. The key of their link is drawn here and kept with this entry of the
// tab's history, so a second click on Begin, even after Back or a reload, leads to the same seat.

if (!history.state) {
  const bytes = crypto.getRandomValues(new Uint8Array(18));
  const key = btoa(String.fromCharCode(...bytes)).replaceAll("+", "-").replaceAll("/", "_");
  history.replaceState({ key }, "");
}
document.querySelector("form").action = `?seat=${history.state.key}`;
document.querySelector("button").disabled = false;
