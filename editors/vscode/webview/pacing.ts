/** The page shares its thread with the messages that feed it, so it would fall behind if it drew at every frame. */

import { useRef, useState } from "preact/hooks";

/** Drawing may take this share of the time. */
const SHARE = 0.2;
const FRAME_MILLISECONDS = 16;
const LONGEST_REST_MILLISECONDS = 1000;

/** Returns a function that has the component drawn again soon, once for many calls. */
export function usePacedRedraw(): () => void {
  const [, drawnAt] = useState(0);
  const clock = useRef({ due: false, restsUntil: 0 }).current;

  function draw(): void {
    const started = performance.now();
    clock.due = false;
    clock.restsUntil = started + FRAME_MILLISECONDS;
    drawnAt(started);
    // A timer that is set during a frame fires once that is laid out and painted.
    setTimeout(() => {
      clock.restsUntil = started + Math.min((performance.now() - started) / SHARE, LONGEST_REST_MILLISECONDS);
    });
  }

  function whenRested(): void {
    const left = clock.restsUntil - performance.now();
    if (left > 0) setTimeout(() => requestAnimationFrame(whenRested), left);
    else draw();
  }

  return () => {
    if (!clock.due) requestAnimationFrame(whenRested);
    clock.due = true;
  };
}
