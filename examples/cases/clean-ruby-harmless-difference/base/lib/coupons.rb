class Coupons
  def initialize(codes)
    @codes = codes.map(&:upcase)
  end

  def valid?(code)
    @codes.include?(code.upcase)
  end
end
