-- segid_attach no longer needs to warn of calls of currval.
DROP FUNCTION IF EXISTS segid.currval_callers();
