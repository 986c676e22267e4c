-- When a send was last put off. A time in the future shows that the clock has gone back.
alter table outbox add column postponed real;

-- A run that delivered no result, though it changed something or left a remark in the inbox.
alter table job_runs add column silent integer not null default 0;
