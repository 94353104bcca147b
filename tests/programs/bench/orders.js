// `node orders.js BATCHES`: serializes, parses, groups and sorts records, as a web service does.
let state = 1;
function below(limit) {
  state = (state * 48271) % 2147483647;
  return state % limit;
}

function makeOrder(id) {
  const items = Array.from({ length: 1 + below(5) }, () => ({
    product: `product-${below(5000)}`,
    cents: below(10000),
  }));
  return { id, customer: `customer${below(20000)}@example.com`, items };
}

let digest = 0;
for (let batch = 0; batch < Number(process.argv[2]); batch++) {
  const text = JSON.stringify(Array.from({ length: 20000 }, (_, id) => makeOrder(id)));
  const spent = new Map();
  for (const { customer, items } of JSON.parse(text)) {
    const name = /^(\w+)@/.exec(customer)[1];
    spent.set(name, (spent.get(name) ?? 0) + items.reduce((sum, item) => sum + item.cents, 0));
  }
  const ranked = [...spent].sort((a, b) => b[1] - a[1]);
  digest = (digest * 31 + ranked[0][1] + ranked.length) % 1000000007;
}
console.log(digest);
