-- When a send was last put off. A time in the future shows that the clock has gone back.
alter table outbox add column postponed real;
