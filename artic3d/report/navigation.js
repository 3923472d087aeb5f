// What is on show lies in the address, so that reload, Back and a sent link work.
const choices = new Map([...document.querySelectorAll("[data-key]")].map(button => [button.dataset.key, button]));
const narrow = matchMedia("(max-width: 900px)");
const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const nameOf = model => model.id === undefined
  ? {animal: "", version: "species"} : {animal: model.id, version: model.unrefined ? "unrefined" : ""};

function go(changes) {
  location.hash = new URLSearchParams(Object.entries({...state(), ...changes}).filter(([, value]) => value));
}

function ordered(worstFirst) {
  const models = data.models.filter(model => model.id !== undefined);
  return worstFirst ? models.sort((a, b) => (a.quality ?? 2) - (b.quality ?? 2)) : models;
}

function show() {
  const {animal = "", version = "", clip: name = "photo", order} = state();
  const wanted = data.models.find(model => nameOf(model).animal === animal && nameOf(model).version === version);
  const model = wanted ?? data.models.find(other => other.id === data.first) ?? data.models[0];
  if ($("worst").checked !== (order === "worst") || $("cards").dataset.order !== String(order)) {
    $("worst").checked = order === "worst";
    $("cards").dataset.order = order;
    $("cards").append(...ordered($("worst").checked).map(other => choices.get(other.key)));
  }
  const replay = clip !== name;
  clip = name;
  if (model !== chosen) {
    chosen = model;
    for (const [key, button] of choices) button.setAttribute("aria-pressed", key === model.key);
    $("shown").textContent = model.name;
    showFindings(model, animal && !wanted ? `This run has no photo called ${animal}. ` : "");
    showPhoto(model);
    load(model);
  } else if (replay && viewer.dataset.shown) play();
}

function showFindings(model, notice) {
  const quality = model.quality === undefined ? "" : `Quality ${model.quality.toFixed(2)}${model.poor ? ": a poor fit" : ""}. `;
  const corrected = model.corrections?.length ? `Corrected: ${model.corrections.join(" ")}. ` : "";
  $("quality").textContent = notice + quality + corrected + (model.note ?? "");
  $("doubts").textContent = (model.doubts ?? []).map(({reason, advice}, n, all) =>
    `${reason[0].toUpperCase()}${reason.slice(1)}.${all.findIndex(other => other.advice === advice) < n ? "" : ` ${advice}`}`).join(" ");
}

function step(by) {
  const models = ordered($("worst").checked);
  go(nameOf(models.at((models.indexOf(chosen) + by) % models.length)));
}

function bringIntoView(heading) {
  heading.focus({preventScroll: true});
  heading.scrollIntoView({behavior: calm ? "instant" : "smooth"});
}

for (const model of data.models) {
  choices.get(model.key).onclick = () => {
    go(nameOf(model));
    if (narrow.matches) bringIntoView($("shown"));
  };
}
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("worst").onchange = () => go({order: $("worst").checked ? "worst" : ""});
$("to-list").onclick = event => {
  event.preventDefault();
  bringIntoView(choices.get(chosen.key));
};
addEventListener("hashchange", show);
show();
