// What every page shares: its data, tracks and controls. A page defines draw() and then calls begin().
// Texts are only ever set as text.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ABSENT = -32768;
const distinctColor = (index) =>
  ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"][index] ?? `hsl(${index * 137.5} 60% 42%)`;

function unpack(text, Type) {
  const raw = atob(text), bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  return new Type(bytes.buffer);
}

class Track {
  constructor({ start, end, anchors, offsets }) {
    Object.assign(this, { start, end, anchors: unpack(anchors, Float32Array), offsets: unpack(offsets, Int16Array) });
    this.frames = this.anchors.length / 3;
    this.count = this.offsets.length / this.anchors.length;
  }

  stored(frame, point) {
    const at = 3 * (frame * this.count + point);
    if (this.offsets[at] === ABSENT) return null;
    return [0, 1, 2].map((axis) => this.anchors[3 * frame + axis] + this.offsets[at + axis] / 1000);
  }

  // One point at a time, or null where it is not tracked. The first and last frames hold outside the track.
  point(time, point) {
    const place = Math.max(0, Math.min(1, (time - this.start) / (this.end - this.start || 1))) * (this.frames - 1);
    const [before, after] = [Math.floor(place), Math.ceil(place)].map((frame) => this.stored(frame, point));
    return before && after && mix(before, after, place % 1);
  }

  points(time) {
    return Array.from({ length: this.count }, (_, point) => this.point(time, point));
  }
}

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function toggle(parent, text, color) {
  const label = add(byId(parent), "label");
  const box = add(label, "input", { type: "checkbox", checked: true, onchange: () => (stale = true) });
  box.style.accentColor = color;
  label.append(` ${text}`);
  return box;
}

function minutes(seconds) {
  const tenths = Math.round(Math.max(0, seconds) * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

const stage = new Stage(byId("stage"));
const view = { azimuth: 0, elevation: 0.42, zoom: 1 };
let time = 0, playing = false, stale = true, lastTick;

function seek(seconds) {
  time = Math.max(0, Math.min(data.end, seconds));
  stale = true;
}

function play(on) {
  playing = on;
  byId("play").textContent = on ? "Pause" : "Play";
}

function showTime(prefix) {
  byId("seek").value = time;
  byId("time").textContent = `${prefix}${minutes(time)} / ${minutes(data.end)}`;
  byId("time").title = `${(data.clock + time).toFixed(2)} s on the recording's clock`;
}

function tick(stamp) {
  if (playing) {
    const step = Math.min(0.25, (stamp - (lastTick ?? stamp)) / 1000) * byId("speed").value;
    seek(time >= data.end ? 0 : time + step);
  }
  lastTick = stamp;
  if (stale) draw();
  stale = false;
  requestAnimationFrame(tick);
}

// index.html#t=12.5 opens paused at that second.
function followAddress() {
  const wanted = parseFloat(new URLSearchParams(location.hash.slice(1)).get("t"));
  seek(wanted || 0);
  play(Number.isNaN(wanted) && !matchMedia("(prefers-reduced-motion: reduce)").matches);
}

function begin() {
  followAddress();
  draw();
  requestAnimationFrame(tick);
}

byId("play").onclick = () => play(!playing);
byId("seek").max = data.end;
byId("seek").oninput = (event) => seek(Number(event.target.value));
stage.canvas.onpointerdown = (event) => stage.canvas.setPointerCapture(event.pointerId);
stage.canvas.onpointermove = (event) => {
  if (!event.buttons) return;
  view.azimuth -= event.movementX / 150;
  view.elevation = Math.max(0.02, Math.min(1.5, view.elevation + event.movementY / 150));
  stale = true;
};
stage.canvas.onwheel = (event) => {
  event.preventDefault();
  view.zoom = Math.max(0.3, Math.min(8, view.zoom * 1.1 ** Math.sign(event.deltaY)));
  stale = true;
};
onkeydown = (event) => {
  if (event.target !== document.body) return;
  if (event.key === " ") play(!playing);
  seek(time + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0));
};
onresize = () => (stale = true);
onhashchange = followAddress;
