export function playerOptions(given) {
  const options = {};
  options.volume = given.volume === undefined ? 80 : given.volume;
  options.skin = given.skin === undefined ? "plain" : given.skin;
  return options;
}
