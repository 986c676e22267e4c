-- A run's steps are events in its session's journal.
create table workflow_runs (
    id text primary key,
    session integer not null unique references sessions on delete cascade,
    name text not null,
    status text,  -- completed or blocked; null until it has come to its end
    reason text,
    origin text,  -- RUN:STEP, for a fork
    report_to text,  -- the conversation that is told how it ended
    timed integer not null default 0,  -- whether a question of its has a time limit
    specs text not null,  -- its definition and those that it calls, by name
    inputs text not null
);
