-- Usage summed by quarter of an hour, on which every time zone's midnight falls, so that checking
-- a cap costs the same however many calls there were.
-- Older homes already have these, from the migration 050_memory.
create table if not exists spending (
    quarter integer not null,
    job text not null,
    cost real not null,
    primary key (quarter, job)
) without rowid;

create trigger if not exists usage_adds_up after insert on usage begin
    insert into spending values (cast(new.time / 900 as integer), coalesce(new.job, ''), new.cost)
    on conflict (quarter, job) do update set cost = cost + excluded.cost;
end;
