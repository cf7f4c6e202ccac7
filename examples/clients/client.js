// Produce events, or follow a view, with node-postgres. schema.sql has the other end.
// It connects as the PG* environment variables say, and again whenever the connection is lost.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { Client, DatabaseError } = require("pg");

const USAGE = `client.js produce NAME COUNT    send the readings 1 to COUNT
client.js follow AFTER LAST     print the view's rows with AFTER < stream_seq <= LAST`;

// A query that has a name is prepared once on each connection.
const SEND = {
  name: "send",
  text: `
    WITH fresh AS (
        INSERT INTO producers AS p VALUES ($1, $2)
        ON CONFLICT (name) DO UPDATE SET sent = excluded.sent WHERE p.sent < excluded.sent
        RETURNING name, sent)
    INSERT INTO readings SELECT name, sent FROM fresh`,
};

const FETCH = {
  name: "fetch",
  text: `
    SELECT stream_seq, producer, number FROM even_readings
    WHERE stream_seq > $1 AND stream_seq <= $2 ORDER BY stream_seq LIMIT 1000`,
};

async function untilDone(work) {
  for (;;) {
    const client = new Client({ application_name: "client" });
    client.on("error", () => {}); // the next query fails too
    try {
      await client.connect();
      return await work(client);
    } catch (error) {
      // Classes 08 and 57 are about the connection and the server, and not about the query.
      if (error instanceof DatabaseError && !/^(08|57)/.test(error.code)) throw error;
      console.error(`connecting again: ${error.message}`);
    } finally {
      client.end().catch(() => {});
    }
    await sleep(100);
  }
}

function produce(name, count) {
  let sent = 0;
  return untilDone(async (client) => {
    for (; sent < count; sent++) await client.query({ ...SEND, values: [name, sent + 1] });
  });
}

function follow(after, last) {
  return untilDone(async (client) => {
    let wake = () => {};
    for (const event of ["notification", "error", "end"]) client.on(event, () => wake());

    // Listen first and then read, so that no commit can fall between the two.
    await client.query("LISTEN even_readings");
    while (after < last) {
      const woken = new Promise((resolve) => (wake = resolve));
      const { rows } = await client.query({ ...FETCH, values: [`${after}`, `${last}`] });
      for (const row of rows) {
        console.log(`${row.stream_seq} ${row.producer} ${row.number}`);
        after = BigInt(row.stream_seq);
      }
      if (rows.length === 0) await woken;
    }
  });
}

async function main([command, first, second]) {
  if (command === "produce" && second) return produce(first, Number(second));
  if (command === "follow" && second) return follow(BigInt(first), BigInt(second));
  throw new Error(USAGE);
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
