-- One record for every kind of change. `steps` is JSON that the kind alone reads.
alter table changes add column kind text not null default 'files';  -- or 'irreversible', 'mail', ...
alter table changes add column size integer;  -- bytes that it keeps; null in a row from 0.1.0
alter table changes add column busy text;  -- 'making' or 'reversing', so that a kill is noticed
alter table changes add column undo integer;  -- numbers the undo that took it back, for redo
alter table changes add column told integer not null default 0;  -- the owner knows that it was left
create index changes_unsettled on changes (id) where busy is not null or size is null;
create index changes_by_undo on changes (undo) where undo is not null;

-- The version of each file that a conversation's model last read or wrote.
create table seen_files (
    session integer not null references sessions on delete cascade,
    path_digest text not null,
    version text not null,
    primary key (session, path_digest)
) without rowid;
