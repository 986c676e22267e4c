-- The conversation whose model took the change back, so that /redo works there too.
alter table changes add column undone_in integer;
