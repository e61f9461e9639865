const express = require("express");
const fs = require("node:fs/promises");
const path = require("node:path");

const router = express.Router();
const EXPORTS = path.join(__dirname, "..", "exports");

router.get("/reports", async (req, res) => {
  res.json(await fs.readdir(EXPORTS));
});

module.exports = router;
