// Draws the newest state that the stream's server has sent. Texts are only ever set as text.

const [canvas, statusLine, narration, futureList] = ["stage", "status", "narration", "futures"].map((id) =>
  document.getElementById(id),
);
const stage = new Stage(canvas), state = {}, camera = { azimuth: -0.6, elevation: 0.42, zoom: 1 };
const modeColor = (mode) => ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"][mode % 6];
let room, target, changed = false;

function readRoom(text) {
  const points = new Float64Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  const shade = (_, i) => (points[3 * i + 2] < 0.15 ? 0xdcbec8cd : 0xdca0825f);
  return [points, Uint32Array.from({ length: points.length / 3 }, shade)];
}

function narrate({ past, futures, probabilities }) {
  narration.textContent = past ?? "";
  futureList.replaceChildren();
  probabilities.forEach((probability, mode) => {
    const row = futureList.appendChild(document.createElement("p"));
    row.textContent = `${Math.round(100 * probability)}% ${futures[mode] ?? ""}`;
    row.style.borderColor = modeColor(mode);
  });
}

function draw() {
  const { body, futures, skeleton } = state;
  target = mix(target ?? body.joints[0], body.joints[0], 0.15);
  stage.aim(target, 2.8 * camera.zoom, camera.azimuth, camera.elevation);
  if (room) stage.cloud(...room);
  stage.floor();
  futures?.paths.forEach((path, mode) => {
    const ground = path.map(([x, y]) => [x, y, 0]);
    ground.slice(1).forEach((point, step) => stage.line(ground[step], point, modeColor(mode), 0.02));
    stage.body(futures.poses[mode], skeleton.parents, modeColor(mode), 0.03);
  });
  stage.body(body.joints, skeleton.parents, "#27364b", 0.05);
  skeleton.tracked.forEach((joint, point) => {
    if (body.tracked[point]) stage.line(body.joints[joint], body.joints[joint], "#e11d48", 0.08);
  });
}

function refresh() {
  if (changed && state.body) draw();
  changed = false;
  requestAnimationFrame(refresh);
}

const events = new EventSource("/events");
events.onmessage = ({ data }) => {
  const news = JSON.parse(data);
  Object.assign(state, news);
  if (news.room) room = readRoom(news.room);
  if (news.texts) narrate(news.texts);
  if (news.body) statusLine.textContent = `Live, at ${news.body.time.toFixed(1)} s`;
  changed ||= Object.keys(news).length > 0;
};
events.onerror = () => (statusLine.textContent = "The stream has ended.");
canvas.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
  if (!buttons) return;
  camera.azimuth -= movementX / 150;
  camera.elevation = Math.min(1.5, Math.max(0.02, camera.elevation + movementY / 150));
  changed = true;
});
canvas.addEventListener("wheel", ({ deltaY }) => {
  camera.zoom = Math.min(8, Math.max(0.3, camera.zoom * 1.1 ** Math.sign(deltaY)));
  changed = true;
});
addEventListener("resize", () => (changed = true));
refresh();
