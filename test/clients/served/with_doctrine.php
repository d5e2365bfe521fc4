<?php

// "create" makes the table and prints the IDs of new rows. "changes" prints what a migration would run.

declare(strict_types=1);

use Doctrine\DBAL\DriverManager;
use Doctrine\DBAL\Schema\Schema;

require 'Doctrine/DBAL/autoload.php';

$connection = DriverManager::getConnection(['driver' => 'pdo_pgsql', 'dbname' => getenv('PGDATABASE')]);
$manager = $connection->createSchemaManager();

$schema = new Schema([], [], $manager->createSchemaConfig());
$orders = $schema->createTable('orders');
$orders->addColumn('id', 'integer', ['autoincrement' => true]);
$orders->addColumn('item', 'text');
$orders->setPrimaryKey(['id']);

$difference = $manager->createComparator()->compareSchemas($manager->introspectSchema(), $schema);
if ($argv[1] === 'create') {
    $manager->alterSchema($difference);
    $ids = [];
    foreach (['tea', 'rice', 'salt'] as $item) {
        $connection->insert('orders', ['item' => $item]);
        $ids[] = $connection->lastInsertId();
    }
    echo implode(' ', $ids);
} else {
    echo implode("\n", $connection->getDatabasePlatform()->getAlterSchemaSQL($difference));
}
