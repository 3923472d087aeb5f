# The kinds of creature that the generator varies. The first of each family lists every trait, and the others what
# differs from the kind that they are `like`. A list is a choice. Lengths are in spines, from hips to shoulders; those
# of a face's features in the skull's radius. `weight` is how often a kind is drawn; `ornaments` may pass between kinds.
hoofed:
  {family: beast, weight: 5, ornaments: horns mane tuft, habitat: [field], posture: [stand, stand, walk, walk, run, graze, graze, lie],
   girth: 0.3, rump: 1.02, waist: 1.0, narrow: 0.14, squat: 0, slope: 1, arch: -2, humps: [0], shell: [0],
   legs: 1.08, arms: 1, shank: 0.038, thigh: 1, heel: 0.4, wrist: 0.36, crouch: 0.8, sole: 0, sprawl: 0, foot: hoof, socks: 0.6,
   neck: 0.68, neck_pitch: 42, neck_curve: -8, neck_girth: 0.8, nape: 0.95, ruff: 0, mane: [0.05, 0.07],
   skull: 0.12, head_pitch: -45, muzzle: 2.2, snout: 0.85, nose: 0.56, nose_pad: 0, gape: 0.02, eye: 0.16, eye_yaw: 62, iris: 0,
   ear: [0.18], ear_breadth: 0.22, ear_out: [15], ear_point: 0.9, ear_back: 0, horns: [null], horn: 0.4, tusk: [0], nose_horn: [0], trunk: [0],
   tail: [0.75], tail_root: 0.035, tail_pitch: [-65, -45], tail_curl: [-10], bush: [0.05], tuft: [0],
   fur: 0.008, strand: 1, wrinkles: 0.1, sheen: 0.25, pale: [0], pattern: [plain, plain, plain, pied, dapples], grain: 0.12,
   coat: ["#6b3a1e", "#8a4a22", "#2a211d", "#d8d4cc", "#b98a50", "#4a2c1a"], marks: ["#1c1613", "#1c1613", "#e4ded2"], belly: ["#d9cfbd"],
   points: [null, "#1c1613", "#e4ded2"], face: [null], throat: [null], bare: [null]}
striped:
  {like: hoofed, weight: 2.5, girth: 0.32, legs: 0.95, neck: 0.52, ear: [0.2], ear_breadth: 0.26, ear_point: 0.55, tail: [0.6], tail_root: 0.025, bush: [0], tuft: [0.025],
   pattern: [stripes], grain: 0.085, coat: ["#e6e0d2", "#d9c9a8"], marks: ["#1c1815"], points: [null], sheen: 0.05, pale: [0, 0.5]}
antlered:
  {like: hoofed, weight: 6, girth: 0.24, legs: 1.02, shank: 0.026, crouch: 1.1, neck: 0.5, neck_pitch: 55, neck_curve: 10, neck_girth: 0.72, nape: 0.85, mane: [0],
   skull: 0.105, head_pitch: -15, muzzle: 1.6, snout: 0.7, nose: 0.38, nose_pad: 0.65, eye: 0.19, ear: [0.24], ear_breadth: 0.24, ear_out: [45, 65], ear_point: 0.7,
   horns: [antlers, antlers, null], horn: 0.7, tail: [0.2], tail_pitch: [-55], bush: [0.015], fur: 0.014, sheen: 0, pale: [0.5, 0.9],
   pattern: [plain, plain, plain, dapples], coat: ["#8a6238", "#a0703c", "#6e5a44", "#7a4f2c"], marks: ["#e4ded2", "#4a3826"], points: [null]}
slender_horned:
  {like: antlered, weight: 3, horns: [spears, lyre, swept, null], horn: 0.5, tail: [0.25, 0.45], tail_root: 0.02, pale: [0.9], pattern: [plain, saddle],
   coat: ["#b98548", "#a8905f", "#8a7a68", "#d8d4cc"], marks: ["#2a211d"]}
heavy_horned:
  {like: hoofed, weight: 4, girth: 0.33, waist: 1.08, legs: 0.76, shank: 0.043, heel: 0.36, wrist: 0.32, neck: 0.36, neck_pitch: 12, neck_curve: 0, neck_girth: 0.85, nape: 1.15, mane: [0],
   skull: 0.135, head_pitch: -40, muzzle: 1.5, nose: 0.62, nose_pad: 0.7, ear: [0.2], ear_breadth: 0.27, ear_out: [85], ear_point: 0.5, horns: [wide, wide, null], horn: 0.3,
   tail_root: 0.022, tail_pitch: [-80], tail_curl: [-4], bush: [0], tuft: [0.025], pattern: [plain, pied], grain: 0.2, sheen: 0.1, points: [null]}
woolly:
  {like: heavy_horned, weight: 3, girth: 0.36, legs: 0.74, shank: 0.034, neck_pitch: 35, head_pitch: -25, nose: 0.45, nose_pad: 0, snout: 0.75, horns: [null, null, coiled, swept], horn: 0.5,
   ear_breadth: 0.2, tail: [0.2], tail_root: 0.04, tuft: [0], fur: 0.04, wrinkles: 0.7, sheen: 0, pattern: [plain], coat: ["#d6cbb2", "#b8a888", "#e2ddd0", "#5a4636"], face: [null, "#26201c", "#e4ded2"], points: [null, "#26201c"]}
long_necked:
  {like: hoofed, weight: 1.8, girth: 0.36, rump: 0.85, slope: 14, legs: 1.75, shank: 0.045, crouch: 0.5, neck: 1.7, neck_pitch: 58, neck_curve: 0, neck_girth: 0.66, nape: 0.8, mane: [0.03],
   head_pitch: -18, muzzle: 2, snout: 0.7, nose: 0.4, ear_out: [70], horns: [knobs], horn: 0.17, tail_root: 0.022, bush: [0], tuft: [0.03], posture: [stand, walk, walk, graze],
   pattern: [patches], grain: 0.17, coat: ["#e2cfa6"], marks: ["#8a4a1e", "#5a3418"], points: ["#d9cfbd"], sheen: 0}
humped:
  {like: hoofed, weight: 2, humps: [1, 1, 2, 0], girth: 0.32, rump: 0.8, legs: 1.3, thigh: 0.85, shank: 0.042, foot: paw, neck: 1, neck_pitch: 32, neck_curve: 48, neck_girth: 0.55, nape: 0.9, mane: [0],
   head_pitch: -3, muzzle: 1.7, snout: 0.7, ear: [0.1], ear_out: [45], tail: [0.45], bush: [0.01], fur: 0.022, sheen: 0, pattern: [plain], coat: ["#b98f5a", "#8a643c", "#d2bb94"], points: [null]}
trunked:
  {like: hoofed, weight: 5, ornaments: tuft, posture: [stand, walk, walk], girth: 0.52, waist: 1.06, arch: 5, legs: 1.25, shank: 0.125, thigh: 0.8, heel: 0.24, wrist: 0.22, crouch: 0.35, foot: pad,
   neck: 0.42, neck_pitch: 22, neck_curve: 0, neck_girth: 0.8, nape: 1, mane: [0], skull: 0.33, head_pitch: -42, muzzle: 0.55, snout: 0.72, nose: 0.5, eye: 0.06,
   ear: [0.72, 0.72, 0.45], ear_breadth: 0.48, ear_out: [88], ear_point: 0.1, ear_back: 1, tusk: [0, 0.35, 0.6], trunk: [1.25], tail: [0.85], tail_root: 0.04, tail_pitch: [-75], bush: [0], tuft: [0.015],
   fur: 0.001, wrinkles: 1, sheen: 0.03, pattern: [plain], coat: ["#77706a", "#6a5d50", "#8a7a68", "#55514e", "#8a6248"], marks: ["#4a443e"], belly: ["#6a645c"], points: [null]}
nose_horned:
  {like: trunked, weight: 5.5, posture: [stand, walk, graze, lie], girth: 0.39, arch: -4, legs: 0.76, shank: 0.082, thigh: 0.95, crouch: 0.7, neck: 0.4, neck_pitch: 2, neck_girth: 0.85, nape: 1.25,
   skull: 0.185, head_pitch: -38, muzzle: 1.6, snout: 0.88, nose: 0.7, eye: 0.08, ear: [0.26], ear_breadth: 0.22, ear_out: [25], ear_point: 0.6, ear_back: 0.1,
   tusk: [0], trunk: [0], nose_horn: [0.25, 0.38, 0.52], tail: [0.42], tail_root: 0.025, wrinkles: 0.6, coat: ["#8a857e", "#77706a", "#9a8f80", "#5e5a56"]}
barrel:
  {like: nose_horned, weight: 2, girth: 0.36, legs: 0.6, shank: 0.058, foot: hoof, neck: 0.28, muzzle: 1.3, snout: 0.75, nose: 0.55, ear: [0.12, 0.22], ear_out: [45], nose_horn: [0], tusk: [0, 0, 0.14], tail: [0.25],
   fur: 0.01, wrinkles: 0.25, sheen: 0.2, coat: ["#d9a898", "#5a4a44", "#75625e", "#3a322c"]}
pawed:
  {like: hoofed, weight: 9, ornaments: bush, habitat: [field, field, room], posture: [stand, stand, walk, run, sit, sit, lie, lie, sprawl], girth: 0.25, rump: 0.92, waist: 0.86, slope: 3, arch: 0,
   legs: 0.8, shank: 0.047, thigh: 1.15, heel: 0.28, wrist: 0.2, crouch: 1.15, foot: paw, neck: 0.36, neck_pitch: 48, neck_curve: 0, neck_girth: 0.85, nape: 0.92, ruff: 0.5, mane: [0],
   skull: 0.175, head_pitch: -10, muzzle: 0.95, snout: 0.56, nose: 0.4, nose_pad: 0.6, gape: 0.4, eye: 0.125, eye_yaw: 33, iris: 0.3,
   ear: [0.24, 0.3], ear_breadth: 0.3, ear_out: [20, 160, 160], ear_point: 0.6, tail: [0.6], tail_root: 0.042, tail_pitch: [-50, 0, 50], tail_curl: [8, 20], bush: [0, 0.03],
   fur: 0.022, sheen: 0.08, pale: [0, 0.9], pattern: [plain, plain, pied, saddle], grain: 0.2,
   coat: ["#c79a5a", "#22201e", "#e2dccf", "#6b4226", "#a8672e", "#8a8580"], points: [null, null, "#e4ded2"], face: [null, null, null, "#8a5528"]}
short_legged:
  {like: pawed, weight: 2.5, girth: 0.27, waist: 0.95, legs: 0.52, shank: 0.055, skull: 0.21, muzzle: 0.5, neck: 0.28, tail: [0.3, 0.5], fur: 0.05}
bushy_tailed:
  {like: pawed, weight: 4, habitat: [field], girth: 0.23, legs: 0.7, shank: 0.038, muzzle: 1.05, snout: 0.5, nose: 0.26, gape: 0.15, ear: [0.26], ear_out: [22], ear_point: 1,
   tail: [0.6, 0.85], tail_pitch: [-40, -20, 70], tail_curl: [5, 5, 45], bush: [0.07], fur: 0.035, pale: [0.9], pattern: [plain, plain, saddle], coat: ["#b8642a", "#c98a48", "#8a8074", "#e2dccf"], points: [null, "#2a211d"]}
soft_pawed:
  {like: pawed, weight: 6, habitat: [field, room, room], posture: [stand, walk, sit, sit, lie, lie, sprawl, sprawl], girth: 0.245, rump: 1.05, waist: 1, slope: -2, arch: 5, legs: 0.64, shank: 0.053, neck: 0.24, neck_pitch: 35,
   skull: 0.19, muzzle: 0.35, snout: 0.5, nose: 0.38, nose_pad: 0.36, gape: 0.03, eye: 0.18, eye_yaw: 27, iris: 1, ear: [0.22], ear_breadth: 0.36, ear_out: [24], ear_point: 1,
   tail: [0.85], tail_root: 0.035, bush: [0.02], fur: 0.028, pattern: [plain, pied, tabby, tabby], grain: 0.08, coat: ["#8a7a62", "#c8843e", "#22201e", "#e2dccf", "#7c7c80"], face: [null]}
big_pawed:
  {like: soft_pawed, weight: 4.5, ornaments: tuft, habitat: [field], posture: [stand, walk, walk, run, sit, lie, sprawl], girth: 0.225, rump: 0.98, arch: -2, slope: 1, legs: 0.66, shank: 0.056, neck: 0.3, neck_pitch: 20, ruff: 1.5,
   skull: 0.15, muzzle: 0.62, snout: 0.62, nose: 0.5, eye: 0.11, ear: [0.12], ear_breadth: 0.42, ear_out: [35], ear_point: 0.1, tail_pitch: [-55], tail_curl: [14], bush: [0.012], fur: 0.014,
   pale: [0.9], pattern: [tabby, tabby, spots, plain], coat: ["#c8782c", "#c9a060", "#b08a55"], marks: ["#1c1613"], points: [null]}
shaggy:
  {like: big_pawed, weight: 2.5, posture: [stand, walk, walk, sit, rear, lie], girth: 0.37, arch: 4, legs: 0.76, shank: 0.095, heel: 0.14, wrist: 0.14, crouch: 0.6, sole: 0.08, ruff: 0.2, skull: 0.2, muzzle: 0.9, snout: 0.55, nose: 0.36, nose_pad: 0.65,
   eye: 0.07, iris: 0, ear: [0.14], tail: [0, 0.1], fur: 0.05, pale: [0], pattern: [plain, plain, plain, pied], grain: 0.3, coat: ["#4a3220", "#1e1b19", "#e6e0d0", "#7a5632"]}
gnawing:
  {like: soft_pawed, weight: 4.5, habitat: [field, branches], posture: [stand, sit, sit, rear, rear, run], girth: 0.28, rump: 1.3, arch: 20, legs: 0.5, arms: 0.85, shank: 0.042, heel: 0.12, crouch: 2, sole: 0.22, foot: hand, neck: 0.2,
   skull: 0.19, head_pitch: -18, muzzle: 0.65, snout: 0.7, nose: 0.36, eye: 0.2, eye_yaw: 60, iris: 0, ear: [0.17], ear_breadth: 0.3, ear_out: [18], ear_point: 0.5,
   tail: [1.3], tail_pitch: [65, 65, 10], tail_curl: [14, 3, -15], bush: [0.11, 0.17], pale: [0.9], pattern: [plain], coat: ["#8a7e6e", "#a05a2c", "#77726c", "#8a6a44"], marks: ["#8a7e6e", "#a05a2c"], points: [null]}
bare_tailed:
  {like: gnawing, weight: 1.3, habitat: [field, room], girth: 0.33, legs: 0.42, muzzle: 0.9, nose: 0.22, ear: [0.2], ear_breadth: 0.45, ear_out: [40], ear_point: 0, tail: [0.2, 1.2], tail_pitch: [-10], bush: [0]}
long_eared:
  {like: gnawing, weight: 2, habitat: [field], posture: [stand, stand, sit, lie, run, rear], girth: 0.35, foot: paw, skull: 0.21, ear: [0.55], ear_breadth: 0.16, ear_back: 0.3, tail: [0.14], bush: [0.05], coat: ["#8a7456", "#e2dccf", "#77726c"]}
hopping:
  {like: long_eared, weight: 2.2, posture: [stand, stand, stand, graze, run], girth: 0.22, rump: 1.65, waist: 1.4, slope: 42, arch: 14, legs: 0.8, arms: 0.5, shank: 0.05, heel: 0.08, crouch: 1.7, sole: 0.42, thigh: 1, foot: hand,
   neck: 0.3, neck_pitch: 60, neck_girth: 0.7, skull: 0.125, muzzle: 1.2, eye: 0.15, nose_pad: 0.6, ear: [0.26], ear_breadth: 0.22, ear_out: [25], ear_back: 0,
   tail: [1.35], tail_root: 0.14, tail_pitch: [-62], tail_curl: [18], bush: [0], fur: 0.018, coat: ["#9a8268", "#a8704a", "#85796c"]}
knuckled:
  {like: shaggy, weight: 3, habitat: [field, branches], posture: [stand, walk, sit, sit, sit, rear], girth: 0.33, rump: 0.85, narrow: 0, slope: 18, legs: 0.85, shank: 0.072, thigh: 1.1, crouch: 1.3, sole: 0.12, foot: hand, neck: 0.24, neck_pitch: 45,
   skull: 0.21, muzzle: 0.35, snout: 0.62, nose: 0.55, nose_pad: 0, eye: 0.1, eye_yaw: 20, iris: 0.4, ear: [0.11], ear_out: [90], tail: [0, 0, 1.3], pattern: [plain], coat: ["#1e1b19", "#8a4a1e", "#8a7658", "#3a3632"], face: [null, "#3a322e", "#b8907a"]}
sprawling:
  {like: hoofed, weight: 2, ornaments: "", habitat: [field, branches], posture: [stand], girth: 0.17, squat: 0.28, waist: 1.1, legs: 0.24, shank: 0.033, heel: 0.2, wrist: 0.2, sprawl: 1.1, foot: hand, neck: 0.24, neck_pitch: 18, mane: [0],
   head_pitch: -3, muzzle: 1.5, snout: 0.72, nose: 0.36, eye: 0.2, iris: 0.8, ear: [0], tail: [1.5], tail_root: 0.115, tail_pitch: [-8], tail_curl: [2], bush: [0], fur: 0.001, wrinkles: 0.8, pale: [0.7],
   pattern: [plain, spots, tabby, patches], grain: 0.06, coat: ["#5a7a38", "#6a6244", "#8a7a58", "#3e4636"], points: [null]}
squatting:
  {like: sprawling, weight: 1, girth: 0.42, rump: 0.8, slope: 22, legs: 0.36, shank: 0.055, crouch: 4, sprawl: 0.8, neck: 0.15, skull: 0.33, muzzle: 0.5, eye: 0.3, tail: [0], wrinkles: 0.3, sheen: 0.6, grain: 0.14}
shelled:
  {like: sprawling, weight: 1.6, habitat: [field], girth: 0.24, shell: [0.5, 0.75], legs: 0.38, shank: 0.085, sprawl: 0.8, foot: pad, neck: 0.42, neck_girth: 0.6, skull: 0.125, muzzle: 0.6, nose: 0.5, tail: [0.2], tail_root: 0.05,
   pattern: [patches], grain: 0.22, coat: ["#a89868", "#6a6244"], marks: ["#4a3c26", "#3a3e2a"], face: ["#7a7458"], throat: ["#7a7458"], points: ["#6a6448"], socks: 0}
paddling:
  {like: shelled, weight: 1.2, habitat: [water], shell: [0.4], foot: flipper, legs: 0.55, neck: 0.3}
sleek:
  {like: paddling, weight: 1, habitat: [shore, water], shell: [0], girth: 0.26, squat: 0, rump: 0.55, legs: 0.3, shank: 0.06, neck_pitch: 45, neck_girth: 0.9, nose_pad: 0.5, tail: [0.1], wrinkles: 0.1, sheen: 0.5,
   pattern: [plain, dapples], grain: 0.07, coat: ["#6e665c", "#4a3a2c", "#9a958c"], face: [null], throat: [null], points: [null]}

perching:
  {family: bird, weight: 6, ornaments: crest, habitat: [branches, branches, field], posture: [stand, stand, stand, stand, peck, fly],
   girth: 0.42, rump: 0.5, chest: 0.9, tilt: 32, neck: 0.32, neck_pitch: 58, neck_curve: 0, neck_girth: 0.8, nape: 1, skull: 0.26, head_pitch: 0, eye: 0.16, eye_yaw: 62, iris: 0.1,
   bill: 0.24, bill_girth: 0.33, bill_blunt: 0, hook: 6, crest: [0, 0, 0, 0, 0.3], tail: 0.9, tail_pitch: 8, fan: 7, fork: 0.05,
   legs: 0.52, shank: 0.019, crouch: 35, toes: 0.24, trousers: 0.6, webbed: [0], flippers: [0], span: 1.6, chord: 0.42, pointed: 0.35, sweep: 18, wing_tips: 0.4,
   fur: 0.06, strand: 2, wrinkles: 0.1, sheen: 0.05, pale: [0, 0.9, 0.9], pattern: [plain, plain, dapples, saddle], grain: 0.1,
   coat: ["#7a6248", "#6e7278", "#3a62a0", "#b82a24", "#8a8a3a", "#d2b428"], marks: ["#2a2622", "#4a3a2a"], belly: ["#e2dccf", "#d88a40", "#dcc850"],
   points: [null], face: [null, null, "#1c1a1a", "#b82a24"], throat: [null, null, "#e2dccf"], bare: ["#3a322c", "#b08a60", "#d8a030"]}
dark:
  {like: perching, weight: 4, habitat: [field, field, branches], girth: 0.35, skull: 0.2, neck: 0.36, bill: 0.36, bill_girth: 0.42, hook: 14, crest: [0], eye: 0.13, legs: 0.6, shank: 0.024, sheen: 0.2, pale: [0], pattern: [plain],
   coat: ["#18181c", "#202028", "#2a2826"], marks: ["#141418"], belly: ["#1c1c20"], face: [null], throat: [null, null, "#77777a"], bare: ["#1c1c1e"]}
hooked:
  {like: perching, weight: 3.5, posture: [stand, stand, fly, fly, fly, stretch], girth: 0.37, tilt: 58, skull: 0.22, neck_pitch: 75, bill: 0.17, bill_girth: 0.42, hook: 75, eye_yaw: 42, iris: 1, tail: 0.7, fan: 12, legs: 0.36, shank: 0.036, trousers: 1,
   span: 2.2, chord: 0.46, pointed: 0.1, sweep: 8, coat: ["#4a3626", "#7a6248", "#3a9a3a", "#b8a888"], face: [null, null, "#e6e2d8"], bare: ["#d8a830"]}
soaring:
  {like: perching, weight: 5, habitat: [shore], posture: [fly, fly, fly, fly, fly, stand, swim], girth: 0.29, tilt: 12, skull: 0.15, bill: 0.36, hook: 22, bill_blunt: 0.3, crest: [0], tail: 0.9, fork: 0.5, legs: 0.36, webbed: [1],
   span: 2.6, chord: 0.28, pointed: 0.95, sweep: 36, pale: [0, 0.9], pattern: [plain], coat: ["#e6e4de", "#1c1c20", "#1c1c20", "#9aa0a8", "#4a4038"], marks: ["#1c1c20", "#8a9098"], belly: ["#e6e4de"], face: [null, "#e6e4de"], throat: [null, "#e6e4de", "#b82a24"]}
wading:
  {like: perching, weight: 5, habitat: [shore, shore, field], posture: [stand, stand, stand, stand, peck, peck, fly, stretch], girth: 0.33, rump: 0.55, chest: 0.8, tilt: 16, neck: 1.45, neck_pitch: 72, neck_curve: 32, neck_girth: 0.4, nape: 0.62,
   skull: 0.105, head_pitch: -12, bill: 0.36, bill_girth: 0.55, hook: 40, iris: 0.7, crest: [0], tail: 0.32, legs: 1.6, shank: 0.02, crouch: 7, trousers: 0.15, span: 1.9, chord: 0.36, wing_tips: 0.3, pale: [0], pattern: [plain],
   coat: ["#f09a88", "#ee7a58", "#f0d0c8", "#e8e6e0", "#8a929c"], marks: ["#e86a50", "#2a2622", "#e8e6e0"], belly: ["#ecd8d0"], face: [null], throat: [null], bare: ["#d88a80", "#3a322c", "#c8a050"]}
running:
  {like: wading, weight: 1.2, habitat: [field], posture: [stand, stand, peck], girth: 0.44, tilt: 5, neck: 1.25, neck_curve: 14, bill: 0.13, hook: 0, legs: 1.3, shank: 0.04, fur: 0.14,
   coat: ["#22201e", "#6a5c4c"], marks: ["#e2dccf", "#4a4038"], belly: ["#b8a090"], face: ["#b8a090"], throat: ["#b8a090"], bare: ["#b8a090"]}
swimming:
  {like: perching, weight: 3.5, habitat: [shore], posture: [swim, swim, swim, stand, stand, fly], girth: 0.36, rump: 0.62, tilt: 10, neck: 0.62, neck_pitch: 78, neck_curve: 18, neck_girth: 0.52, nape: 0.75, skull: 0.155, head_pitch: -14,
   bill: 0.27, bill_girth: 0.45, bill_blunt: 0.8, hook: -8, crest: [0], tail: 0.35, tail_pitch: 22, legs: 0.3, shank: 0.028, crouch: 15, webbed: [1], chord: 0.32, pointed: 0.7, wing_tips: 0.2,
   coat: ["#e8e6e0", "#7a6248", "#8a8478"], belly: ["#d8d2c4"], face: [null, "#1e5a38", "#1c1a1a"], bare: ["#e08a28", "#2a2622"]}
scratching:
  {like: swimming, weight: 1.5, habitat: [field], posture: [stand, stand, peck], girth: 0.46, tilt: 18, neck_girth: 0.65, bill: 0.1, bill_blunt: 0, hook: 20, crest: [0, 0.2], tail: 0.7, tail_pitch: 60, fan: 14, legs: 0.55, webbed: [0],
   coat: ["#9a5226", "#e8e6e0", "#6e7278"], marks: ["#b82a24", "#1e2a26"], face: [null, "#b82a24"]}
upright:
  {like: swimming, weight: 4, ornaments: "", habitat: [shore, field], posture: [stand], girth: 0.33, rump: 0.88, chest: 0.78, tilt: 80, neck: 0.28, neck_pitch: 82, neck_curve: 0, neck_girth: 0.7, nape: 1.05, head_pitch: 0, bill: 0.2, bill_girth: 0.3, bill_blunt: 0, hook: 10,
   tail: 0.28, tail_pitch: 10, legs: 0.1, shank: 0.042, toes: 0.2, trousers: 1, flippers: [1], span: 0.78, chord: 0.095, fur: 0.015, sheen: 0.2, pale: [1.2], pattern: [plain],
   coat: ["#1c1c22", "#3a3e48"], marks: ["#1c1c22"], belly: ["#eceae4"], face: ["#18181c"], throat: [null], bare: ["#e08a48", "#2a2622", "#d8a8a0"]}

cruising:
  {family: fish, weight: 5, ornaments: "", habitat: [water], posture: [swim], girth: 0.25, narrow: 0.12, neck: 0.25, head: 0.42, head_pitch: 2, nose: 0.16, beak: [0], eye: 0.08, iris: 0.1, gills: [5],
   tail: 0.7, dorsal: 0.42, dorsal_base: 0.2, pectoral: 0.55, flukes: [0], tail_fin: 0.55, fork: 52, lower: 0.65, rounded: 0,
   fur: 0.001, strand: 1, wrinkles: 0.05, sheen: 0.2, pale: [1.1], pattern: [plain, plain, plain, dapples], grain: 0.08,
   coat: ["#6a747c", "#58606a", "#7a7668", "#4a5a70"], marks: ["#c8ccd0"], belly: ["#e2e4e4"], points: [null], face: [null], throat: [null], bare: [null]}
fluked:
  {like: cruising, weight: 2, beak: [0.2, 0], nose: 0.42, gills: [0], dorsal: 0.3, pectoral: 0.36, flukes: [1], tail: 0.85, tail_fin: 0.36, sheen: 0.5, pattern: [plain], coat: ["#6a747c", "#1c1e24", "#8a929c"]}
scaly:
  {like: cruising, weight: 3.5, habitat: [water, water, field], girth: 0.42, narrow: 0.58, neck: 0.15, head: 0.4, head_pitch: -8, nose: 0.25, eye: 0.17, iris: 1, gills: [1], tail: 0.5, dorsal: 0.22, dorsal_base: 0.36, pectoral: 0.32,
   tail_fin: 0.45, fork: 30, lower: 1, rounded: 0.6, wrinkles: 0.5, sheen: 0.5, pale: [0, 0.8], pattern: [plain, stripes, spots, pied], grain: 0.3,
   coat: ["#e8781e", "#a8b0b0", "#6a7a48", "#e0c428", "#2a5ac0"], marks: ["#f0eee8", "#22201e"], points: [null, null, "#d8b030"]}

waisted:
  {family: insect, weight: 5, ornaments: "", habitat: [leaves], posture: [stand], abdomen: 0.36, abdomen_girth: 0.17, slope: 12, squat: 0.05, waist_length: 0.24, waist: 0.42, thorax: 0.4, thorax_girth: 0.1,
   skull: 0.14, head_pitch: -38, eye: 0.24, jaws: 0.7, antenna: 0.75, elbow: 70, legs: 1.05, hind: 1.25, shank: 0.016, wing: [0], wing_breadth: 0.14, wing_yaw: [20],
   gloss: 0.7, fur: 0.004, strand: 1, wrinkles: 0.1, sheen: 0, pale: [0], pattern: [plain], grain: 0.12,
   coat: ["#1c1816", "#8a3a18", "#b8641e", "#3a2418"], marks: ["#1c1816"], belly: ["#3a2418"], points: [null], face: [null], throat: [null, null, "#8a3a18"], bare: [null]}
armoured:
  {like: waisted, weight: 2, abdomen: 0.55, abdomen_girth: 0.33, slope: 3, squat: 0.3, waist_length: 0.15, waist: 0.9, thorax: 0.25, thorax_girth: 0.22, head_pitch: -15, antenna: 0.45, elbow: 30, legs: 0.8, shank: 0.022,
   pattern: [plain, plain, spots], grain: 0.25, coat: ["#1c1816", "#c02a1a", "#2a6a3a", "#5a3a1e"], points: ["#1c1816"], face: ["#1c1816"], throat: [null, "#1c1816"]}
buzzing:
  {like: waisted, weight: 2.5, abdomen: 0.55, abdomen_girth: 0.2, slope: 18, waist_length: 0.15, waist: 0.6, thorax: 0.25, thorax_girth: 0.21, skull: 0.15, head_pitch: -65, eye: 0.6, jaws: 0.3, antenna: 0.3, legs: 0.7, shank: 0.02,
   wing: [0.9], wing_yaw: [18, 35, 70], gloss: 0.3, fur: 0.035, pattern: [stripes, stripes, plain], grain: 0.16, coat: ["#d8a020", "#b87828", "#3a3e3a"], points: ["#1c1816"], face: ["#1c1816"], throat: ["#5a4020"]}
fluttering:
  {like: buzzing, weight: 2, abdomen_girth: 0.08, thorax_girth: 0.11, skull: 0.085, antenna: 0.65, elbow: 0, legs: 0.55, shank: 0.01, wing: [1.5], wing_breadth: 0.33, wing_yaw: [110], gloss: 0,
   pattern: [patches, spots, pied], grain: 0.3, coat: ["#1c1816", "#e8e4d4", "#e07a1e"], marks: ["#e07a1e", "#2a6ad0", "#e0c838", "#1c1816"]}
leaping:
  {like: waisted, weight: 1.5, abdomen: 0.65, abdomen_girth: 0.1, slope: 3, waist_length: 0.12, waist: 1, thorax: 0.23, thorax_girth: 0.115, skull: 0.1, head_pitch: -70, eye: 0.45, antenna: 0.5, elbow: 10, legs: 0.55, hind: 2.1,
   wing: [0, 0, 1], wing_yaw: [95], gloss: 0.2, coat: ["#6a9a30", "#8a7a48", "#3a7ab0"], throat: [null]}

legless:
  {family: oddity, weight: 1.2, ornaments: "", habitat: [field, leaves], posture: [stand], pairs: [0], girth: 0.09, squat: 0, legs: 1.4, shank: 0.04, gloss: 0.4, fur: 0.001, strand: 1, wrinkles: 0.5, sheen: 0.3, pale: [0.7],
   pattern: [plain, stripes, patches, spots], grain: 0.15, coat: ["#5a7a38", "#8a7448", "#2a2622", "#b8482a"], marks: ["#2a2622", "#d8c890"], belly: ["#d8d0b0"], points: [null], face: [null], throat: [null], bare: [null]}
many_legged:
  {like: legless, weight: 1.2, habitat: [leaves, field, water], pairs: [4, 5], girth: 0.3, squat: 0.35, fur: 0.02}
