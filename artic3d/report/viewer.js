// The 3D viewer: loading a model, its clips, and its camera.
const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const viewer = document.querySelector("model-viewer");
const video = document.querySelector("video");
const calm = matchMedia("(prefers-reduced-motion: reduce)").matches;
const address = file => file.split("/").map(encodeURIComponent).join("/");
const CLIPS = {photo: "as in the photo", rest_to_pose: "rest to pose", tour: "other poses"};
let chosen, clip, paused = calm, loading;

function load(model) {
  delete viewer.dataset.shown;
  viewer.pause();
  viewer.inert = true;
  $("download").hidden = !model.script;
  $("clips").inert = $("pause").disabled = true;
  $("status").textContent = model.script ? `Loading ${model.name}…` : "This photo has no animal.";
  if (!model.script) return;
  $("download").href = address(model.download);
  $("download").download = model.download.split("/").pop();
  const script = Object.assign(document.createElement("script"), {src: model.script});
  script.onload = script.onerror = () => {
    script.remove();
    if (model === chosen && loading !== model) missing();
  };
  loading = null;
  document.body.append(script);
}

function missing() {
  $("status").textContent = `The model of ${chosen.name} cannot be shown: ${chosen.script} or ${data.skin} is missing or damaged. ` +
    "Keep this page in its run's folder. The same fit again rebuilds the file.";
}

const decoded = base64 => Uint8Array.from(atob(base64), letter => letter.charCodeAt(0));

// A model's script calls this, with the place in its file of each block of the skin that it leaves out.
async function receive(key, base64, places = []) {
  const model = chosen;
  if (key !== model.key) return;
  loading = model;
  try {
    const packed = new Blob([decoded(base64)]).stream();
    const planes = new Uint8Array(await new Response(packed.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
    const bytes = planes.map((_, n) => planes[n % 4 * planes.length / 4 + (n >> 2)]);
    places.forEach((place, k) => place >= 0 && bytes.set(decoded(skin[k]), place));
    if (model !== chosen) return;
    URL.revokeObjectURL(viewer.src);
    viewer.src = URL.createObjectURL(new Blob([bytes], {type: "model/gltf-binary"}));
  } catch {
    if (model === chosen) missing();
  }
}

async function play() {
  const names = [...$("clips").children].map(button => button.value);
  const name = names.find(name => name === clip || name === `${clip}-loop`) ?? names[0];
  const [target, [theta, phi, distance], field, roll] = name === "photo" ? chosen.view : chosen.whole;
  viewer.animationName = name;
  viewer.style.rotate = `${roll}deg`;  // its camera cannot roll
  await viewer.updateComplete;
  // The viewer widens its field for a model that is wider than high, which is undone here.
  const narrowed = Math.atan(Math.tan(field * Math.PI / 360) / Math.max(viewer.getIdealAspect(), 1));
  viewer.cameraTarget = target.map(length => `${length}m`).join(" ");
  viewer.cameraOrbit = `${theta}deg ${phi}deg ${distance}m`;
  viewer.fieldOfView = `${2 * narrowed}rad`;
  for (const property of ["cameraTarget", "cameraOrbit", "fieldOfView"]) viewer.requestUpdate(property, null);
  await viewer.updateComplete;
  viewer.jumpCameraToGoal();
  viewer.play({repetitions: Infinity, pingpong: name === "rest_to_pose"});
  viewer.currentTime = 0;
  setPaused(paused);
  for (const button of $("clips").children) button.setAttribute("aria-pressed", button.value === name);
}

function setPaused(value) {
  paused = value;
  if (video) paused ? video.pause() : video.play().catch(() => setPaused(true));
  if (paused || video) viewer.pause();
  else if (viewer.paused) viewer.play({repetitions: Infinity, pingpong: viewer.animationName === "rest_to_pose"});
  $("pause").textContent = paused ? "Play" : "Pause";
}

viewer.addEventListener("load", async event => {
  if (loading !== chosen || event.detail.url !== viewer.src) return;
  const names = viewer.availableAnimations.filter(name => video ? name === "motion" : name !== "walk_forward");
  if (names.join() !== [...$("clips").children].map(button => button.value).join()) {
    $("clips").replaceChildren(...names.map(name => Object.assign(document.createElement("button"),
      {value: name, textContent: CLIPS[name] ?? name.replace(/-loop$/, "").replaceAll("_", " "), onclick: () => go({clip: name})})));
  }
  await play();
  if (loading !== chosen) return;
  viewer.dataset.shown = chosen.key;
  viewer.inert = $("clips").inert = $("pause").disabled = false;
  $("status").textContent = "";
});
viewer.addEventListener("error", event => {
  if (event.detail?.type === "webglcontextlost") $("status").textContent = "This browser cannot draw in 3D just now.";
  else if (loading === chosen) missing();
});
$("pause").onclick = () => setPaused(!paused);

// A sequence's video keeps the time, and the model follows it over the ground.
function keepUp() {
  requestAnimationFrame(keepUp);
  const time = Math.min(Math.max(video.currentTime - chosen.start, 0), 0.9999 * chosen.path.at(-1)[0]);
  if (!viewer.dataset.shown || time === viewer.currentTime) return;
  const [, ...shift] = chosen.path.findLast(([at]) => at <= time);
  viewer.currentTime = time;
  viewer.cameraTarget = chosen.whole[0].map((length, axis) => `${length + shift[axis]}m`).join(" ");
}
if (video) {
  video.onplay = video.onpause = () => $("pause").textContent = (paused = video.paused) ? "Play" : "Pause";
  requestAnimationFrame(keepUp);
}

// `artic3d eval` leaves a script that calls this.
function evaluated(text, picture) {
  const section = $("evaluation");
  section.hidden = false;
  section.querySelector("pre").textContent = text;
  if (picture) section.querySelector("img").src = picture;
  section.querySelector("figure").hidden = !picture;
}
