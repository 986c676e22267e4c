-- The mail and events that the model has been shown, under the short ids that it knows them by.
-- An approval is drawn from here, so it needs no server.
create table shown (id text primary key, body text not null, time real not null);
create index shown_by_time on shown (time);
