-- What is known about a job beyond its file.
create table jobs (
    name text primary key,
    schedule text not null default '',  -- what `next` was worked out for
    next real,  -- the first due time that is not yet in job_runs
    last real,  -- the newest that is
    note text not null default '',  -- what a run left for the next
    trouble text,  -- the failure that the owner has been told of
    failures integer not null default 0,  -- in a row
    files text  -- the watched files as last seen
) without rowid;
create index jobs_by_next on jobs (next);

create table job_runs (
    id integer primary key autoincrement,
    job text not null,
    cause text not null,  -- schedule, manual, watch, webhook or mail
    key text unique,  -- a second event with the same key is the same event
    due real not null,
    count integer not null default 1,  -- due times, for a miss that stands for many
    status text not null,  -- queued, running, waiting; then ok, quiet, failed or missed
    late integer not null default 0,
    input text not null default '',  -- the event, for the model or a command's standard input
    gated text,  -- the gate's output, once it has run
    inherited text not null default '',  -- the gate's output in the run that this one replaced
    in_command integer not null default 0,  -- while a command runs that must not start twice
    session text,  -- its conversation
    disposable integer not null default 0,  -- its conversation changed nothing
    untold integer not null default 0,  -- a miss that the owner has yet to hear of
    started real,
    ended real,
    output text not null default ''
);
create index job_runs_by_job on job_runs (job, id);
create index job_runs_open on job_runs (job, id) where ended is null;
create index job_runs_untold on job_runs (job) where untold;
create index job_runs_disposable on job_runs (job, id) where disposable;
