// Runs long enough to be compiled, then changes types so that the compiled code is thrown away.
function hotLoop(values) {
  let total = 0;
  for (let i = 0; i < values.length; i++) total = (total + values[i]) % 1000003;
  return total;
}

const integers = Array.from({ length: 20000 }, (_, i) => i);
const fractions = integers.map((value) => value + 0.5);
let total = 0;
for (let round = 0; round < 400; round++) total += hotLoop(round < 300 ? integers : fractions);
require("fs").writeFileSync("pid", String(process.pid));
setTimeout(() => console.log(total, JSON.stringify({ matched: /(a+)b/.exec("caaab")[1] })), 1);
