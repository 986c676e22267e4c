-- When pruning first saw a key of a kind that expires. Writing the key again removes its row here.
create table state_ages (
    key text primary key references state on delete cascade,
    time real not null
) without rowid;
