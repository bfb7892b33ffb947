// The pages work without this. It only keeps the time left on each window current.
function tick() {
  for (const clock of document.querySelectorAll("time.countdown")) {
    const left = Math.floor((Date.parse(clock.dateTime) - Date.now()) / 1000);
    const two = (n) => String(Math.floor(n)).padStart(2, "0");
    clock.textContent =
      left > 0 ? `${Math.floor(left / 3600)}:${two((left / 60) % 60)}:${two(left % 60)} left` : "ended";
  }
}
tick();
setInterval(tick, 1000);
