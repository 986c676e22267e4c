-- A run that delivered no result, though it changed something or left a remark in the inbox.
alter table job_runs add column silent integer not null default 0;
