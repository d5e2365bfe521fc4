<?php

// Runs each argument as a statement, and prints PDO's last ID after it, without and with the sequence's name.

declare(strict_types=1);

$connection = new PDO('pgsql:');
$connection->exec('INSERT INTO notes DEFAULT VALUES');
foreach (array_slice($argv, 1) as $statement) {
    $connection->prepare($statement)->execute();
    echo $connection->lastInsertId(), ' ', $connection->lastInsertId('orders_id_seq'), "\n";
}
