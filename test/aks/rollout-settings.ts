/** R12's edits to a pool's `rollout`, each as the whole of what its manifest then says. */
const rolling = (rollingUpdate) => ({ type: "RollingUpdate", rollingUpdate });
const strategy = rolling({ maxSurge: "10%" });

export const firstRollout = { strategy, drain: { timeoutSeconds: 1800 }, soakSeconds: 600 };

export const laterRollouts = [
  { ...firstRollout, soakSeconds: 0 },
  { strategy, soakSeconds: 0 },
  { strategy: rolling({ maxSurge: 0, maxUnavailable: "30%" }), soakSeconds: 0 },
  undefined,
];

export const noBudget = { strategy: rolling({ maxSurge: 0, maxUnavailable: 0 }) };
