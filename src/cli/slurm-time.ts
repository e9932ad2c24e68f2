/** `[D-]HH:MM:SS`, rounded up, as `sbatch --time` takes it. Never zero, which there means no limit. */
export function formatSlurmTime(seconds: number): string {
  const whole = Math.max(1, Math.ceil(seconds));
  const days = Math.floor(whole / 86_400);
  const clock = [(whole / 3600) % 24, (whole / 60) % 60, whole % 60].map((part) =>
    String(Math.floor(part)).padStart(2, '0'),
  );
  return `${days > 0 ? `${days}-` : ''}${clock.join(':')}`;
}
