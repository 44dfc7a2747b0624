// Times qmd's keyword search inside one process. Usage: peer_warm.mjs PACKAGE DATABASE QUESTIONS
const [folder, dbPath, questions] = process.argv.slice(2);
const { createStore } = await import(`${folder}/dist/index.js`);
const store = await createStore({ dbPath });
const milliseconds = [];
for (const isWarm of [false, true]) {
  for (const question of JSON.parse(questions)) {
    const started = performance.now();
    await store.searchLex(question, { limit: 10 });
    if (isWarm) milliseconds.push(performance.now() - started);
  }
}
console.log(JSON.stringify(milliseconds));
await store.close();
