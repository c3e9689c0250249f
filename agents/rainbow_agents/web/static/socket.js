// The line to the server, which connects again by itself when it drops.

import { narrowScreen } from "./painter.js";

const FINAL = 4000; // the server's code for a socket that is closed for good
let socket;

export function send(request) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(request));
}

export function connect(onMessage, onLost, failures = 0) {
  const address = `${location.origin.replace("http", "ws")}${location.pathname}/socket`;
  socket = new WebSocket(narrowScreen.matches ? `${address}?narrow` : address);
  socket.onmessage = (event) => {
    failures = 0;
    onMessage(JSON.parse(event.data));
  };
  socket.onclose = ({ code, reason }) => {
    if (code === FINAL) return onLost(`${reason} Reload to play here.`);
    onLost("The connection is lost. Trying again\u2026");
    setTimeout(connect, Math.min(5000, 250 * 2 ** failures), onMessage, onLost, failures + 1);
  };
}
