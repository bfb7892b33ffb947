// The pages work without this. It keeps what they say of time and of the forge current, and keeps
// notes that have been typed and not sent.

// The server says how many seconds are left, so the device's clock may be set to any time.
const ends = new Map();
const clocks = (page) => page.querySelectorAll("time.countdown");

function setClocks(page) {
  ends.clear();
  for (const clock of clocks(page)) {
    ends.set(clock.dateTime, performance.now() + 1000 * clock.dataset.seconds);
  }
}

function showClocks() {
  for (const clock of clocks(document)) {
    const left = Math.floor(((ends.get(clock.dateTime) ?? 0) - performance.now()) / 1000);
    const two = (n) => String(Math.floor(n)).padStart(2, "0");
    clock.textContent =
      left > 0 ? `${Math.floor(left / 3600)}:${two((left / 60) % 60)}:${two(left % 60)} left` : "ended";
  }
}

let stale = false;
let asking = false;
// Each page costs a request to the forge, so a tab that is left open asks ever less often.
let pause = 2000;
let nextAsk = performance.now() + pause;

async function askAgain() {
  asking = true;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
    if (!reply.ok) return;
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    setClocks(page);
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (fresh && fresh.innerHTML !== part.innerHTML) part.replaceWith(fresh);
    }
    stale = false;
  } catch {
    // Offline, as a device is for a moment after it wakes. A later tick tries again.
  } finally {
    asking = false;
    pause = Math.min(1.5 * pause, 60000);
    nextAsk = performance.now() + pause;
  }
}

// `performance.now` may stand still while the device sleeps, and then falls behind the date.
let gap = Date.now() - performance.now();

function tick() {
  const before = gap;
  gap = Date.now() - performance.now();
  if (Math.abs(gap - before) > 2000) [stale, pause, nextAsk] = [ends.size > 0, 2000, 0];
  const wanted = stale || document.querySelector("[data-live] .behind");
  if (wanted && !asking && !document.hidden && performance.now() > nextAsk) askAgain();
  showClocks();
}

setClocks(document);
tick();
setInterval(tick, 1000);

for (const note of document.querySelectorAll("input[data-keep]")) {
  note.value ||= sessionStorage.getItem(note.dataset.keep) ?? "";
  note.addEventListener("input", () => sessionStorage.setItem(note.dataset.keep, note.value));
}
document.querySelector("form.me")?.addEventListener("submit", () => sessionStorage.clear());
