// The annotator's page. One request stores an answer and brings the next task.
"use strict";

const $ = (id) => document.getElementById(id);
const form = $("task");
const RATING_KEYS = { l: "likely", u: "unlikely", g: "gibberish" };
let task = null;
let row = 0;
let sending = false;

const rows = () => [...$("endings").children];
const input = (name, value) => form.querySelector(`[name="${name}"][value="${value}"]`);
const chosen = (name) => form.elements[name].value || null;

function answer() {
  const position = (name) => (chosen(name) === null ? null : Number(chosen(name)));
  return {
    token: task.token,
    ratings: task.endings.map((_, index) => chosen(`rating${index}`)),
    best: position("best"),
    second: position("second"),
  };
}

function missing({ ratings, best, second }) {
  if (ratings.includes(null)) return `Rate ending ${ratings.indexOf(null) + 1}.`;
  if (best === null) return "Pick the best ending.";
  return second === null ? "Pick the second best." : "";
}

function say(id, text) {
  $(id).textContent = text;
  $(id).hidden = !text;
}

// An unsent answer survives a reload. Storage can be switched off, which only loses that.
function draft(value) {
  try {
    if (value) sessionStorage.setItem("draft", JSON.stringify(value));
    return JSON.parse(sessionStorage.getItem("draft"));
  } catch {
    return null;
  }
}

function update() {
  rows().forEach((element, index) => element.classList.toggle("current", index === row));
  $("hint").textContent = missing(answer()) || "Ready.";
  draft(answer());
}

function choose(name, value) {
  input(name, value).checked = true;
  const other = { best: "second", second: "best" }[name];
  if (other) input(other, value).checked = false;
  else row = answer().ratings.indexOf(null);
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

function show(reply) {
  task = reply.task;
  form.hidden = !task;
  $("answered").textContent = `${reply.answered} answered`;
  say("idle", reply.idle ?? "");
  if (!task) {
    setTimeout(exchange, 3000);
    return;
  }
  $("category").textContent = task.category;
  $("context").textContent = task.opening ? `${task.context} ${task.opening} …` : task.context;
  $("endings").replaceChildren(...task.endings.map(drawRow));
  const saved = draft();
  if (saved?.token === task.token) {
    const radios = saved.ratings.map((rating, index) => input(`rating${index}`, rating));
    for (const radio of [...radios, input("best", saved.best), input("second", saved.second)]) {
      if (radio) radio.checked = true;
    }
  }
  row = answer().ratings.indexOf(null);
  update();
  scrollTo(0, 0);
}

// Repeating a request is safe: the server stores one vote for a token.
async function exchange(body = {}) {
  sending = form.inert = true;
  let response, reply;
  try {
    response = await fetch(form.dataset.url, {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        "X-CSRFToken": document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1] ?? "",
      },
      body: JSON.stringify(body),
    });
    if (response.status >= 500) throw new Error(response.statusText);
    reply = await response.json();
  } catch {
    say("problem", "The server cannot be reached. Keep this page open: it will try again.");
    setTimeout(exchange, 2000, body);
    return;
  }
  sending = form.inert = false;
  const signedOut = "You are signed out. Reload the page and sign in; your answer is kept.";
  say("problem", response.ok ? "" : response.status === 403 ? signedOut : reply.detail);
  if (response.ok) show(reply);
}

form.addEventListener("change", ({ target }) => choose(target.name, target.value));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (missing(answer())) say("problem", missing(answer()));
  else if (!sending) exchange({ answer: answer() });
});

document.addEventListener("keydown", (event) => {
  if (!task || sending || event.ctrlKey || event.metaKey || event.altKey) return;
  const rating = RATING_KEYS[event.key.toLowerCase()];
  const position = /^[1-9]$/.test(event.key) ? Number(event.key) - 1 : Infinity;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (rating && row >= 0) {
    choose(`rating${row}`, rating);
  } else if (position < task.endings.length) {
    // The first number is the best and the next the second; a third starts over.
    const { best, second } = answer();
    if (best !== null && second !== null) input("second", second).checked = false;
    choose(best !== null && second === null && best !== position ? "second" : "best", position);
  } else if (step && !event.target.matches("input:focus-visible")) {
    const count = task.endings.length;
    row = row < 0 ? (step < 0 ? count - 1 : 0) : (row + step + count) % count;
    update();
  } else if (event.key === "Enter" && !event.target.matches("a, button")) {
    form.requestSubmit();
  } else {
    return;
  }
  event.preventDefault();
});

exchange();
