// The least that a Probot app can do and still keep an event: one durable upsert before it answers.
// It has no inbox, ordering guard, parent rows, users, labels, search index or change feed.
import Database from "better-sqlite3";
import pg from "pg";
import { Probot, Server } from "probot";

const SUBJECTS = {
  issues: ["issues", "issue"],
  issue_comment: ["issue_comments", "comment"],
  pull_request: ["pull_requests", "pull_request"],
  pull_request_review: ["reviews", "review"],
  pull_request_review_comment: ["review_comments", "comment"],
  discussion: ["discussions", "discussion"],
  discussion_comment: ["discussion_comments", "comment"],
  release: ["releases", "release"],
};
const { env } = process;

const create = (table) => `create table ${table} (id bigint primary key, repository_id bigint, user_id bigint,
  title text, body text, state text, updated_at text)`;
const upsert = (table, values) => `insert into ${table} values (${values}) on conflict (id) do update
  set title = excluded.title, body = excluded.body, state = excluded.state, updated_at = excluded.updated_at`;

// Each returns a function that creates a table and returns its writer.
function sqlite(path) {
  const db = new Database(path);
  db.pragma("journal_mode = WAL");
  db.pragma("synchronous = FULL");
  return async (table) => {
    db.exec(create(table));
    const statement = db.prepare(upsert(table, "?, ?, ?, ?, ?, ?, ?"));
    return (values) => statement.run(values);
  };
}

function postgresql(connectionString) {
  const pool = new pg.Pool({ connectionString });
  return async (table) => {
    await pool.query(create(table));
    const text = upsert(table, "$1, $2, $3, $4, $5, $6, $7");
    return (values) => pool.query({ name: table, text, values });
  };
}

const [, path] = env.DATABASE_URL.split("sqlite:///");
const writerFor = path ? sqlite(path) : postgresql(env.DATABASE_URL);

async function mirror(app) {
  for (const [event, [table, key]] of Object.entries(SUBJECTS)) {
    const write = await writerFor(table);
    app.on(event, async ({ payload }) => {
      const { id, user, title, body, state, updated_at } = payload[key];
      await write([id, payload.repository.id, user?.id, title, body, state, updated_at]);
    });
  }
}

const server = new Server({
  host: "127.0.0.1",
  port: Number(env.PORT),
  webhookPath: env.WEBHOOK_PATH,
  loggingOptions: { autoLogging: false }, // Gapless writes no line per request either.
  Probot: Probot.defaults({
    appId: Number(env.GITHUB_APP_ID),
    privateKey: env.GITHUB_APP_PRIVATE_KEY,
    secret: env.GITHUB_WEBHOOK_SECRET,
    baseUrl: env.GITHUB_API_URL,
  }),
});
await server.load(mirror);
await server.start();
