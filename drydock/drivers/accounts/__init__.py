"""BMC accounts: changing their passwords, and keeping failed logins below the count that locks them."""
