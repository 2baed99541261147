
def handler(db, input):
    total = db.get("totals", "all", 0) + input.get("by", 1)
    db.put("totals", "all", total)
    return total
