// The alarm's sound. Each tune is a looping buffer, since a hidden tab's timers are too slow to play one.

const TUNES = {
  alarm: {
    lengthS: 2,
    volume: 0.5,
    notes: [
      [0, 950],
      [0.3, 720],
      [0.6, 950],
      [0.9, 720],
    ],
  },
  blind: {
    lengthS: 4,
    volume: 0.35,
    notes: [
      [0, 440],
      [0.35, 330],
    ],
  },
  warning: { lengthS: 8, volume: 0.25, notes: [[0, 660]] },
};
const NOTE_S = 0.25;

const audio = new AudioContext();
let causes = {};
let silenced = new Set(JSON.parse(sessionStorage.getItem("silenced") ?? "[]"));
let playing = null;

// Browsers keep a page quiet until it has been touched.
for (const gesture of ["click", "keydown"]) addEventListener(gesture, () => audio.resume());

export const blocked = () => audio.state !== "running";
export const sounding = () => playing?.tune;
export const isSilenced = () => !playing && Object.values(causes).some((keys) => keys.length);

/** `reasons` has a list of keys for each tune. Silence holds only for the keys that were there at the time. */
export function sound(reasons) {
  causes = reasons;
  if (!causes.blind.length) silenced = new Set([...silenced].filter((key) => !key.startsWith("problem:")));
  const tune = Object.keys(TUNES).find((name) => causes[name].some((key) => !silenced.has(key)));
  if (tune === playing?.tune) return;
  playing?.source.stop();
  playing = tune ? { tune, source: play(TUNES[tune]) } : null;
}

export function silence() {
  silenced = new Set(Object.values(causes).flat());
  sessionStorage.setItem("silenced", JSON.stringify([...causes.alarm, ...causes.warning]));
  sound(causes);
}

export function unsilence() {
  silenced = new Set();
  sessionStorage.removeItem("silenced");
  sound(causes);
}

export function testSound() {
  play(TUNES.alarm).stop(audio.currentTime + 1.2);
}

function play({ lengthS, volume, notes }) {
  const rate = audio.sampleRate;
  const buffer = audio.createBuffer(1, lengthS * rate, rate);
  const samples = buffer.getChannelData(0);
  for (const [startS, hertz] of notes) {
    for (let place = 0; place < NOTE_S * rate; place++) {
      const timeS = place / rate;
      const fade = Math.min(1, timeS / 0.01, (NOTE_S - timeS) / 0.03);
      samples[Math.round(startS * rate) + place] = volume * fade * Math.sin(2 * Math.PI * hertz * timeS);
    }
  }
  const source = new AudioBufferSourceNode(audio, { buffer, loop: true });
  source.connect(audio.destination);
  source.start();
  return source;
}
