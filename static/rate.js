// The annotator's page. One request stores an answer and brings the next task.
"use strict";

const $ = (id) => document.getElementById(id);
const form = $("task");
const rates = form.dataset.kind === "rate";
const RATING_KEYS = { l: "likely", u: "unlikely", g: "gibberish" };
let reply = null; // the server's latest
let task = null; // on screen: the reply's, or the last one again
let mode = "answering"; // or "correcting", or "feedback" after a quiz question
let row = 0;
let sending = false;
let waiting = 0;

const rows = () => [...$("endings").children];
const input = (name, value) => form.querySelector(`[name="${name}"][value="${value}"]`);
const chosen = (name) => form.elements[name]?.value || null;

// Drafts and the last answer survive a reload. Storage can be switched off, which only loses that.
const memory = {};
function stored(name, value) {
  const key = `${name} ${form.dataset.pass.split(":")[0]}`;
  if (value !== undefined) memory[key] = value;
  try {
    if (value !== undefined) localStorage.setItem(key, JSON.stringify(value));
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return memory[key];
  }
}

function answer() {
  const position = (name) => (chosen(name) === null ? null : Number(chosen(name)));
  return {
    token: task.token,
    ratings: rates ? task.endings.map((_, index) => chosen(`rating${index}`)) : [],
    best: position("best"),
    second: position("second"),
    comment: $("comment").value,
  };
}

function missing({ ratings, best, second }) {
  if (ratings.includes(null)) return `Rate ending ${ratings.indexOf(null) + 1}.`;
  if (best === null) return "Pick the best ending.";
  return rates && second === null ? "Pick the second best." : "";
}

function say(id, text) {
  $(id).textContent = text ?? "";
  $(id).hidden = !text;
}

function update() {
  rows().forEach((element, index) => element.classList.toggle("current", index === row));
  $("hint").textContent = missing(answer()) || "Ready.";
  if (mode === "answering") stored("draft", answer());
}

function choose(name, value) {
  input(name, value).checked = true;
  const other = { best: "second", second: "best" }[name];
  if (!other) row = answer().ratings.indexOf(null);
  else if (rates) input(other, value).checked = false;
  say("problem", "");
  update();
}

function drawRow(text, index) {
  const element = $("row").content.firstElementChild.cloneNode(true);
  element.querySelector(".number").textContent = index + 1;
  Object.assign(element.querySelector(".text"), { id: `ending${index}`, textContent: text });
  element.setAttribute("aria-labelledby", `ending${index}`);
  for (const radio of element.querySelectorAll("input")) {
    if (radio.name) radio.value = index;
    else radio.name = `rating${index}`;
  }
  return element;
}

function drawTask(saved) {
  $("category").textContent = task.category;
  $("context").textContent = task.opening ? `${task.context} ${task.opening} …` : task.context;
  $("endings").replaceChildren(...task.endings.map(drawRow));
  $("comment").value = "";
  if (saved?.token === task.token) {
    const radios = (saved.ratings ?? []).map((rating, index) => input(`rating${index}`, rating));
    for (const radio of [...radios, input("best", saved.best), input("second", saved.second)]) {
      if (radio) radio.checked = true;
    }
    $("comment").value = saved.comment;
  }
  row = answer().ratings.indexOf(null);
  update();
}

function show(wanted = "answering") {
  clearTimeout(waiting);
  mode = wanted;
  const correcting = mode === "correcting";
  const last = !reply.exit && stored("last");
  task = correcting ? last.task : reply.task;
  $("intro").hidden = reply.consented || Boolean(reply.exit);
  if ($("decline")) $("decline").hidden = reply.consented;
  $("agree").textContent = reply.consented ? "Back to the task" : "I agree, and want to start";
  form.hidden = $("keys").hidden = !task;
  $("ways-out").hidden = !task || Boolean(reply.quiz);
  $("skip").hidden = correcting || !rates;
  $("endings").inert = false;
  $("send").textContent = correcting ? "Save" : "Submit";
  $("answered").textContent = `${reply.answered}${reply.of ? ` of ${reply.of}` : ""} answered`;
  say("mode", correcting ? "Your last answer" : reply.quiz && `Quiz question ${reply.quiz}`);
  say("correct", correcting ? "Keep it as it was" : last && !reply.quiz && "Correct my last answer");
  say("feedback", "");
  say("idle", reply.consented && !task ? reply.idle : "");
  if (task) drawTask(correcting ? last.answer : stored("draft"));
  else if (reply.exit) farewell(reply.exit);
  else if (reply.consented) waiting = setTimeout(exchange, 3000);
  document.activeElement.blur(); // or Enter would press the button that was last clicked
  scrollTo(0, 0);
}

function farewell({ message, advice, code, button, url, fields = {}, at_once: atOnce }) {
  $("exit").hidden = false;
  for (const [id, text] of Object.entries({ farewell: message, advice, code, leave: button })) {
    say(id, text);
  }
  const hidden = ([name, value]) =>
    Object.assign(document.createElement("input"), { type: "hidden", name, value });
  const inputs = Object.entries(fields).map(hidden);
  $("exit-fields").replaceChildren(...inputs);
  // MTurk needs a real form post from the frame. Anywhere else is a plain visit.
  if (inputs.length) $("exit").action = url;
  else if (url) {
    $("exit").onsubmit = (event) => {
      event.preventDefault();
      location.assign(url);
    };
    if (atOnce) location.assign(url);
  }
}

function explain({ right, true: position, explanation }) {
  mode = "feedback";
  $("endings").inert = true;
  rows()[position].classList.add("true");
  $("feedback").className = `notice ${right ? "success" : "warning"}`;
  say("feedback", `${right ? "Right." : `The best ending is ${position + 1}.`} ${explanation}`);
  $("send").textContent = "Go on";
  $("hint").textContent = "";
}

// Repeating a request is safe: the server stores one vote for a token.
async function exchange(body = {}) {
  sending = form.inert = true;
  let response, received;
  try {
    response = await fetch(form.dataset.url, {
      method: "POST",
      credentials: "omit", // the pass is enough, and a cookie would cost two queries
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${form.dataset.pass}` },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(30000),
    });
    if (response.status >= 500 || response.status === 429) throw new Error(response.statusText);
    received = await response.json();
  } catch {
    say("problem", "The server cannot be reached. Keep this page open: it will try again.");
    setTimeout(exchange, 2000, body);
    return;
  }
  sending = form.inert = false;
  say("problem", received.detail);
  if (!response.ok) return;
  reply = received;
  if (reply.feedback) return explain(reply.feedback);
  if (body.answer && !body.answer.skip) stored("last", { task, answer: body.answer });
  if (task || reply.task || reply.exit || $("idle").hidden) return show();
  say("idle", reply.idle); // still waiting, so leave the focus and the instructions alone
  waiting = setTimeout(exchange, 3000);
}

function send(given) {
  if (!sending) exchange({ answer: { ...given, correction: mode === "correcting" } });
}

function pick(position) {
  // The first number is the best and the next the second; a third starts over.
  const { best, second } = answer();
  if (best !== null && second !== null) input("second", second).checked = false;
  const isSecond = rates && best !== null && second === null && best !== position;
  choose(isSecond ? "second" : "best", position);
}

form.addEventListener("input", ({ target }) =>
  target.type === "radio" ? choose(target.name, target.value) : update(),
);

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (mode === "feedback") show();
  else if (missing(answer())) say("problem", missing(answer()));
  else send(answer());
});

$("ways-out").addEventListener("click", ({ target }) => {
  const base = { token: task.token, comment: $("comment").value };
  if (target.id === "skip") send({ ...base, skip: true });
  else if (target.dataset.flag) send({ ...base, flag: target.dataset.flag });
});

$("correct").addEventListener("click", () => {
  if (!sending) show(mode === "correcting" ? "answering" : "correcting");
});

$("help").addEventListener("click", () => {
  $("intro").hidden = reply?.consented && !$("intro").hidden;
});

$("agree").addEventListener("click", () => {
  if (reply.consented) show(mode === "correcting" ? mode : "answering");
  else if (!sending) exchange({ consent: true });
});

$("decline")?.addEventListener("click", () => sending || exchange({ decline: true }));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!task || sending || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target === $("comment") || (mode === "feedback" && key !== "Enter")) return;
  // A keyboard in another script has no L, U or G, so there the key's place counts.
  const letter = /^[ -~]+$/.test(key) ? key : event.code.replace("Key", "");
  const rating = RATING_KEYS[letter.toLowerCase()];
  const position = Number(/^(?:Digit)?([1-9])$/.exec(/^\d$/.test(key) ? key : event.code)?.[1]) - 1;
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (rating && row >= 0) {
    choose(`rating${row}`, rating);
  } else if (position < task.endings.length) {
    pick(position);
  } else if (step && rates && !target.matches("input:focus-visible")) {
    const count = task.endings.length;
    row = row < 0 ? (step < 0 ? count - 1 : 0) : (row + step + count) % count;
    update();
  } else if (key === "Enter" && !target.matches("a, button")) {
    if (!event.repeat) form.requestSubmit();
  } else {
    return;
  }
  event.preventDefault();
});

exchange();
