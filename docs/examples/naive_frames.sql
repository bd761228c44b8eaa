CREATE TABLE orders (
  id BIGINT PRIMARY KEY,
  shop INT NOT NULL,
  customer BIGINT,
  minute INT NOT NULL,
  items INT NOT NULL,
  cents BIGINT,
  payment STRING
);
