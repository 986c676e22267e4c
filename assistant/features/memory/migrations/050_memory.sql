-- Notes that wait for the owner, since outside text may have shaped them.
create table unreviewed (
    id integer primary key autoincrement,
    time real not null,
    session text not null,
    text text not null,
    replaces text not null default '',
    section text not null default '',
    state text not null default 'new',  -- new, offered, or accepted and not yet written
    unique (text, replaces)
);
