// The photo with its fit, and the `artic3d correct` command that the user's choices add up to.
const form = $("mending"), fields = form.elements, photo = $("photo");
const windows = /Win/.test(navigator.platform);
let moved = new Map();  // pixels, by the bone's number

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
const shape = (tag, attributes) => set(document.createElementNS(photo.namespaceURI, tag), attributes);
const rectangle = ([x, y, width, height]) => ({x, y, width, height});
const pixelOf = event => new DOMPoint(event.clientX, event.clientY).matrixTransform(photo.getScreenCTM().inverse());

function showPhoto(model) {
  $("photo-pane").hidden = form.hidden = !model.size;
  $("undo").hidden = !model.undoable;
  if (!model.size) return;
  set($("pixels"), rectangle([0, 0, ...model.size]));
  for (const name of ["scene", "crop", "overlay"]) {
    $(name).removeAttribute("href");  // or the last photo stays until this one has loaded
    const place = name === "scene" ? [0, 0, ...model.size] : model.square;
    if (model[name]) set($(name), {href: address(model[name]), ...rectangle(place)});
  }
  const nearLast = [...(model.joints ?? []).keys()].sort((a, b) => model.joints[b][2] - model.joints[a][2]);
  $("joints").replaceChildren(...nearLast.map(joint));
  form.reset();
}

function joint(n) {
  const {name, side} = data.bones[n];
  const circle = shape("circle", {tabindex: 0, role: "button", "aria-label": `The end of ${name}; arrow keys move it`});
  circle.dataset.bone = n;
  circle.classList.add(["right", "middle", "left"][side + 1]);
  circle.append(Object.assign(shape("title", {}), {textContent: name}));
  const move = (x, y) => { moved.set(n, [Math.round(x), Math.round(y)]); update(); };
  circle.onpointerdown = event => { event.stopPropagation(); circle.setPointerCapture(event.pointerId); };
  circle.onpointermove = event => {
    if (circle.hasPointerCapture(event.pointerId)) move(pixelOf(event).x, pixelOf(event).y);
  };
  circle.onkeydown = event => {
    const way = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]}[event.key];
    if (!way) return;
    event.preventDefault();
    const [x, y] = place(n), step = Math.ceil(chosen.square[2] / 100);
    move(x + step * way[0], y + step * way[1]);
  };
  return circle;
}

const place = n => n < 0 ? chosen.root : moved.get(n) ?? chosen.joints[n];

function update() {
  const drawing = fields.drawing.checked, square = drawing || !chosen.square ? [0, 0, ...chosen.size] : chosen.square;
  set(photo, {viewBox: square.join(" "), class: drawing ? "drawing" : ""});
  $("fit").style.display = $("show-fit").checked && !drawing ? "" : "none";
  $("box-numbers").hidden = !drawing;
  const radius = square[2] * (matchMedia("(pointer: coarse)").matches ? 0.022 : 0.013);
  for (const circle of $("joints").children) {
    const n = Number(circle.dataset.bone), [cx, cy] = place(n);
    set(circle, {cx, cy, r: radius}).classList.toggle("moved", moved.has(n));
  }
  $("bones").replaceChildren(...(chosen.joints ?? []).map((_, n) => {
    const [x1, y1] = place(data.starts[n]), [x2, y2] = place(n);
    return shape("line", {x1, y1, x2, y2});
  }));
  set($("box"), rectangle(box() ?? [0, 0, 0, 0]));
  const said = words();
  $("result").hidden = !said.length;
  $("command").value = command(said);
  $("copy").textContent = "Copy";
}

function box() {
  const numbers = fields.box.value.split(",").map(Number);
  return fields.drawing.checked && numbers.length === 4 && numbers.every(isFinite) && numbers[2] > 0 && numbers[3] > 0
    ? numbers : null;
}

function words() {
  if (fields.undo.checked) return ["--undo"];
  const wasOut = chosen.corrections.includes("leave_out=true");
  if (fields.leave_out.checked) return wasOut ? [] : ["leave_out=true"];
  const legs = new FormData(form).getAll("swap_legs");
  return [
    wasOut && "leave_out=false",
    fields.facing.value && `facing=${fields.facing.value}`,
    legs.length && `swap_legs=${legs}`,
    box() && `box=${box()}`,
    ...[...moved].map(([n, pixel]) => `${data.bones[n].name}=${pixel}`),
  ].filter(Boolean);
}

function quoted(word) {
  if (windows) return /^[\w.=-]+$/.test(word) && !/^\d/.test(word) ? word : `'${word.replace(/['‘-‛]/g, "$&$&")}'`;
  return /^[\w/][\w./=,+-]*$|^--\w*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function command(said) {
  const path = decodeURIComponent(new URL(".", location).pathname).replace(/(?<=.)\/$/, "");
  const local = location.host ? `//${location.host}${path}` : path.replace(/^\/(?=[A-Za-z]:)/, "");
  const options = said.filter(word => word === "--undo"), rest = [chosen.id, ...said.filter(word => word !== "--undo")];
  const folder = location.protocol === "file:" ? local : ".";
  const all = rest.some(word => word.startsWith("-")) ? [folder, ...options, "--", ...rest] : [folder, ...rest, ...options];
  return ["artic3d", "correct", ...all.map(quoted)].join(" ");
}

let corner;
photo.onpointerdown = event => {
  if (!fields.drawing.checked) return;
  corner = pixelOf(event);
  photo.setPointerCapture(event.pointerId);
};
photo.onpointermove = event => {
  if (!photo.hasPointerCapture(event.pointerId)) return;
  const {x, y} = pixelOf(event);
  const sides = [Math.min(x, corner.x), Math.min(y, corner.y), Math.abs(x - corner.x), Math.abs(y - corner.y)];
  fields.box.value = sides.map(Math.round);
  update();
};
form.oninput = $("show-fit").oninput = update;
form.onsubmit = event => event.preventDefault();
form.onreset = () => {
  moved = new Map();
  fields.leave_out.defaultChecked = chosen.corrections.includes("leave_out=true");
  setTimeout(update);  // the fields are reset after this event
};
$("copy").onclick = async () => {
  getSelection().selectAllChildren($("command"));
  $("copy").textContent = await navigator.clipboard?.writeText($("command").value).then(() => "Copied", () => "")
    || "Selected: press Ctrl+C";
};
$("shell").textContent = (windows ? "PowerShell" : "a terminal") + (location.protocol === "file:" ? "" : ", in the run's folder");
