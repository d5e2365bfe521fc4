-- A tag leaps when it takes over from a publisher. See api/subscriptions.c.

CREATE EVENT TRIGGER segid_subscription_created ON ddl_command_end
	WHEN TAG IN ('ALTER SUBSCRIPTION', 'CREATE SUBSCRIPTION')
	EXECUTE FUNCTION segid.subscription_changes();
ALTER EVENT TRIGGER segid_subscription_created ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER segid_subscription_created IS
	'makes a tag leap after a subscription that may not bring its mark';

CREATE EVENT TRIGGER segid_subscription_ending ON ddl_command_start
	WHEN TAG IN ('ALTER SUBSCRIPTION', 'DROP SUBSCRIPTION')
	EXECUTE FUNCTION segid.subscription_changes();
ALTER EVENT TRIGGER segid_subscription_ending ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER segid_subscription_ending IS
	'makes a tag leap after a subscription that brought its rows without its mark';
