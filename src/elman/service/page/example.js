// An invented list of authors, in which the first pool of names grows from year to year.

const NAME_POOLS = [
  ["Wei Jing Xiaoming Yan Hao Lei Fang Jun", "Wang Zhang Liu Chen Zhao Huang Zhou Xu Sun Guo"],
  [
    "James Emma Oliver Sarah Henry Alice Peter Susan",
    "Smith Taylor Wright Hughes Baker Turner Wood Cooper Hall Webb",
  ],
  [
    "Jürgen Katrin Stefan Ute Matthias Anke",
    "Müller Schneider Fischer Becker Hoffmann Krüger Vogel",
  ],
  ["Giulia Marco Paolo Chiara Luca Elena", "Rossi Bianchi Ferrari Esposito Ricci Colombo"],
  ["Javier Lucía Pablo Carmen Diego Inés", "García Fernández Ruiz Navarro Moreno Jiménez"],
  ["Haruki Yuko Takeshi Aiko Kenji Mayumi", "Tanaka Suzuki Watanabe Nakamura Kobayashi Yamamoto"],
  ["Piotr Agnieszka Marek Zofia", "Kowalczyk Nowak Wójcik Mazur Krawczyk"],
  ["Chinedu Ngozi Emeka Amaka", "Okafor Okonkwo Eze Nwosu"],
].map((pool) => pool.map((names) => names.split(" ")));
const OTHER_POOL_WEIGHTS = [30, 15, 12, 11, 9, 5, 3];
const AUTHORS_PER_YEAR = 400;

export function createExampleFile() {
  let state = 1;
  const drawUniform = () => (state = (state * 48271) % 2147483647) / 2147483647; // Lehmer generator
  const drawItem = (items) => items[Math.floor(drawUniform() * items.length)];
  const drawInitial = () => `${drawItem("ABCDEFGHJKLMNPRSTW")}.`;
  const lines = ["Author,Year"];
  for (let year = 2015; year <= 2024; year++) {
    const weights = [20 + 4 * (year - 2015), ...OTHER_POOL_WEIGHTS];
    const pools = weights.flatMap((weight, index) => Array(weight).fill(NAME_POOLS[index]));
    for (let row = 0; row < AUTHORS_PER_YEAR; row++) {
      const [givenNames, surnames] = drawItem(pools);
      lines.push(`${drawItem(givenNames)} ${drawInitial()} ${drawItem(surnames)},${year}`);
    }
  }
  return new File([lines.join("\n")], "invented-authors.csv");
}
