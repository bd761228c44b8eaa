CREATE TABLE orders (shop BIGINT, status STRING, cents INT);
CREATE TABLE shops (shop BIGINT PRIMARY KEY, region STRING);
