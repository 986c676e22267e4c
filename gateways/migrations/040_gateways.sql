-- Chat messages, from their arrival until a session's queue has them.
create table arrivals (
    id integer primary key autoincrement,
    key text not null unique,  -- outlives the body, so that a redelivery is known
    time real not null,
    address text not null,
    state text not null default 'waiting',  -- waiting, started (a command) or done
    body text
);
create index arrivals_open on arrivals (address, id) where state != 'done';
